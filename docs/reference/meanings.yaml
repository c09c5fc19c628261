# What generate.py cannot read from the program. `a, b: text` gives both names that text.

commands:
  introduction: |
    # Commands and options

    Every command takes `--help`. The program itself also takes `--version`, `--install-completion` and `--show-completion`. [JSON output](json.md) has the keys that each command prints.

    | Exit status | Meaning |
    |---|---|
    | 0 | Done. |
    | 1 | The work or a check failed, such as a run, an audit or a validation. |
    | 2 | Bad usage or input. |
    | 3, 4 | [A gate](../gate.md#verdicts) was inconclusive, or its sides were not comparable. |
    | 130 | Interrupted. `run`, `storage compare` and `campaign run` resume if you call them again. |
  # These are added to an option's --help text, in every command that has the option.
  shared:
    --split: See [splits and fields](formats.md#shards-and-parquet).
    --worker-python: NumPy and Pillow must be installed there, and torch for a DataLoader.
    --paired-with: See [pairs](../datasets.md#pairs).
    --meta-info: Each line is a path below the source, perhaps followed by the image's shape, or is `HR_PATH, LR_PATH`.
    --channel-order: Give `rgb` for arrays saved from Pillow.
    --cache-gb: See [its default and limits](../apply.md#the-cache).
    --exact-pixels: See [other pixels](../apply.md#other-pixels).
    --compressed-byte-limit: Every run holds them in memory.
  own:
    apply:
      note: See [the guide](../apply.md). The exit status is the script's.
    profile:
      note: >-
        See [the guide](../profile.md). The exit status is 0 whatever it finds, and 130 after Ctrl-C. It is 1 if a run failed, or
        if the script crashed, hung, made no DataLoader or was stopped by the guard; the error then has its last lines.
      --timeout: The same time again is allowed for measuring its loader.
      --allow-overwrite: See [the file guard](../safety.md#the-file-guard).
      --output: It gets the log, `faster.py`, and the runs and report in `profile/`.
    run:
      note: >-
        See [the guide](../decoders.md). The exit status is 1 if a decoder crashed, a run failed or nothing can be recommended;
        what was measured is still printed.
      path: That one is kept in `~/.cache/imread-benchmark/`, which `XDG_CACHE_HOME` moves.
      --decoder: By default, all that are installed. Those that you name are not subject to the limit of three in the DataLoader.
      --workers: >-
        By default 0, the usable cores, and a half and a quarter of them where those exceed 1; on larger machines also 8.
        That is 0 and 2 on two cores, and 0, 4, 8 and 16 on sixteen.
      --batch-size: The default is halved until a batch holds at most 8 megapixels before the crop.
      --sample: The default stops at 100 megapixels, once it has 16 images. Files are picked by a hash of the seed and the name.
      --blocks: >-
        Choose it before you measure; nothing is then dropped. One block gives no interval and no verdict.
        If the output holds a finished measurement with more blocks, all of them are used.
      --decode-only: The screen then drops nothing, and takes longer turns.
      --all: A decoder's rank alone does not predict its rank there.
      --environment: >-
        With no `--decoder`, it compares `pillow@NAME` with Pillow, which is how to test Pillow-SIMD.
        If that Python has no torch, the DataLoader is skipped.
      --verbose: It adds warnings, left-out files, codecs, thread counts and the code. On a finished command it measures nothing again.
    doctor:
      note: An A/A compares Pillow with itself. The exit status is 0 whatever it finds.
    gate:
      note: See [the guide](../gate.md).
      --blocks: The default's intervals [allow for that look](../method.md#looks). Choose any other number before you measure. A gate never reuses earlier measurements.
      --sample: The default stops at 16 megapixels, once it has 16 files. Only these are timed and checked. A warning counts those that the baseline cannot read.
      --accept-other-pixels: That is, by what [the audit](../method.md#the-audit) allows.
      --summary: By default `summary.md` in the output. It says "No verdict" until the gate has one, and after an error.
    storage compare:
      note: >-
        See [the guide](../storage.md). The exit status is 1 if a run failed, a decoder crashed or nothing can be recommended.
        `--verbose` adds the conversion commands, the `dataroot` lines for an options file, and the Python code.
      path: If it is shards or Parquet, that is your present layout, and `files` is only a baseline.
      --options: Flags override it. See [what is read](formats.md#a-trainers-options-file).
      --cache: >-
        That means a layout of the full dataset over 60% of the memory. A disk that [cannot be made cold](../method.md#the-page-cache)
        is measured warm, and labelled so. The other disks then are too, unless that one is a RAM disk.
      --disk: The directory must exist. Give it twice to compare two disks.
      --layout: Your present layout is measured too. By default, all that suit the crop; no tiles unless the median image is 1.5 tiles large.
      --batch-size: With a cold cache, the default shrinks until each worker gets a batch.
      --sample: It takes at least 8, and needs about 2.5 GB on each disk. With a cold cache it grows, up to fourfold, to fill your batches.
      --worker-python: Torch, OpenCV and `lmdb` must be installed there, and `pyarrow` for Parquet.
    train compare:
      note: See [the guide](../profile.md#before-you-have-a-script). The runs and the report go to `train/` in the output.
      --model: The model is untrained. `small-sr` is a built-in four-layer network. See [your own](python.md#your-own-model).
      --step-ms: The result sizes a DataLoader, and is no measurement of training.
      --resize: This replaces the random resized crop.
      --present-decoder: A name or `module:function`. By default Pillow; for pairs `cv2.imread`.
      --present-workers: If you give `--workers`, the default is the largest of those.
      --sample: It takes at least 8. The cache's share is counted from the whole dataset.
      --worker-python: Torch and torchvision must be installed there, and OpenCV for pairs.
    dataset check:
      note: See [the guide](../datasets.md). It uses as many cores as the memory allows, and copies one file at a time.
      --decoder: If one that you name is not installed, the command stops.
      --csv: >-
        The table shows only the 40 worst files. The columns are `workload_id`, `path`, `decoder`, `kind` and `reason`.
        A path that a spreadsheet would take for a formula gets `./` in front.
    dataset tiles:
      note: The defaults are BasicSR's.
      --step: Tiles start at 0, one step, two steps and so on, while they fit.
      --threshold: If more remains, one more tile ends at the image's edge. traiNNer uses 48.
      --keep-small: Otherwise such an image is left out, and reported.
    dataset resize:
      note: The source cannot be an LMDB or NPY files. See [what is kept](formats.md#a-resized-copy).
      --shorter-side: Larger images are shrunk with a Lanczos filter.
      --format: JPEG is written without chroma subsampling. WebP is smaller, and slower to decode.
      --quality: From 1 to 100.
      --skip-bad: That includes animations and stacks that are too large.
    dataset shards:
      note: See [what is written](formats.md#written-shards).
      --shards: The default is a multiple of 16.
      --skip-bad: That includes images outside the class folders.
    dataset fodb-package:
      note: See [the package](formats.md#the-fodb-package).
      --mixed-with-originals: It then has 1,944 files.
      --compressed-byte-limit: Every run holds them in memory. It is checked before anything is extracted.
      --device-count: With any other number of devices, the command assumes that a part is missing, and stops.
    plan instantiate:
      --overwrite: Without it, only a plan with the same ID is replaced.
    plan follow-up:
      note: See [the rule](../paper.md#follow-up-stages).
      --allow-incomplete: Without it, a campaign with missing DataLoader runs gets no follow-up.
    environment provision:
      note: See [frozen environments](../plans.md#frozen-environments).
      --group: Commas work too. `mainstream` and `tensorflow` exclude each other.
      --python: No interpreter is downloaded.
      --runner-revision: It is recorded at the first build, and is the default of `campaign run` in that environment. With uncommitted changes it gets `-dirty`.
      --remote-store: >-
        The archive is a tar.zst, of about 3 GB for `mainstream`. Its hash is checked first, and a file that would land
        outside the environment is refused.
    campaign status:
      note: The exit status is 0 whatever state it reports.
    gcp launch:
      note: See [the guide](../remote.md#google-cloud).
      --groups: The VM also gets `gcp`.
      --project: "`GOOGLE_CLOUD_PROJECT` comes before that."
      --zone: By default the zones of `us-central1`, then the rest of the US. If you have no quota in a region, the next region that you named is tried.
      --spot: A preempted VM is deleted.
      --boot-disk-gb: The size of the VM's disk.
      --max-hours: After this long, Compute Engine deletes the VM, whatever it is doing.
      --subnetwork: The VM needs an external address, to reach PyPI.
      --keep-on-failure: Its files are in `/var/lib/imread-benchmark`.

plans:
  introduction: |
    # Keys of plans and specs

    [Plans](../plans.md) and [Tables for a paper](../paper.md#the-spec) have examples. Where a key takes a list, you may give a single value.

    ## A plan
  plan:
    schema_version: The version of this format.
    experiment_name: A spec can filter on it. It is part of no ID.
    seed: Sets the order of runs, of turns and of a DataLoader's images, and the crops.
    repetitions: The number of blocks. If you raise it later, the old blocks are kept, and the campaign is marked as lengthened.
    dataset.descriptor: The `package.json`, relative to the plan's folder. `--package-descriptor` overrides it.
    dataset.workload_id: By default, the package's only workload.
    dataset.package_id, dataset.manifest_id, dataset.selection.expected_items: If given, it must match the package.
    dataset.selection.method: Every image is selected. There is no other method.
    dataset.logical_repeat_factor: A [pass](../method.md#passes) goes through the images at least this many times.
    environments: Names and paths of [other Pythons](../plans.md#several-environments), for decoders called `DECODER@NAME`.
    matrix.decoders: Names, or [`module:function`](../decoders.md#your-own-function).
    matrix.decoders.NAME.threads: Numbers are allowed only if the adapter can set them and read them back.
    matrix.protocols: "[What is timed](../method.md#what-is-measured). Each has its own keys, below."
    measurement.schedule: See [schedules](../method.md#schedules).
    measurement.warmup_passes: These follow the pixel check, which already decodes everything once.
    measurement.timed_passes_per_run: A run gives one value, however many passes it has.
    measurement.minimum_timed_seconds: For each pass.
    measurement.turn_seconds: The length of a [short or frozen turn](../method.md#schedules); by default 0.01 to 0.06. Longer turns bias a ratio less, and cancel less noise.
    measurement.output_contract: What every decoder must return. There is no other.
    measurement.support_policy: Time the files that all decoders get right, or time each decoder on the files that it gets right.
    measurement.support_set_id: Time this [support set](../method.md#the-audit), which the artifact root must already hold.
    measurement.check_timed_pixels: In `decode-memory`, [check each timed image](../method.md#checking-the-timed-pixels) instead of checking all before and after.
    measurement.looks: Up to four numbers of blocks, such as `[3, 5]`. The intervals [allow for a decision](../method.md#looks) after each. A campaign that you lengthen from one is not marked.
    measurement.drop_losers: At each look, drop a configuration if two others of its protocol are clearly faster. Not on a cluster.
    execution.start: Each run is a new Python, or is [forked](../method.md#forked-runs) from one that has done the imports. Forking needs Linux and no GPU.
    execution.per_run_subprocess, execution.checkpoint_each_run: "`false` is refused."
    execution.run_timeout_seconds: Waiting for a turn does not count.
    execution.maximum_memory_fraction: Of the memory that the process may use, cgroup limits included.
  profile:
    worker_profiles: A list of DataLoader settings. Profiles that differ only in settings for workers share their run with 0 workers.
    worker_profiles.workers: A count, or a list of counts.
    worker_profiles.batch_size, worker_profiles.prefetch_factor: As in `DataLoader`.
    worker_profiles.persistent_workers: If `false`, every pass pays for starting them.
    worker_profiles.multiprocessing_start_method: By default, the interpreter's.
  protocols:
    decode-memory:
      introduction: It has no keys.
    loader-supply:
      introduction: Bytes in memory, through a DataLoader.
      keys:
        delivery: Workers send pickled NumPy arrays, or tensors through shared memory.
        crop: A central crop of N × N, padded with zeros, so that a batch is one stacked array or tensor.
        worker_profiles.delivery, worker_profiles.crop: Overrides the protocol's key for this profile.
    storage-supply:
      introduction: Samples from [a layout on a disk](../plans.md#storage-layouts). With no profile, it has 0 workers.
      keys:
        layouts: The baseline is `files` read by Pillow, or else by the decoder whose name sorts first.
        tiles.size: A tile's side. An image's side that is shorter is kept whole.
        tiles.step: The distance between tiles.
        mmap: For NPY. Give one value or both. traiNNer uses `false`.
        readahead: For LMDB. Give one value or both. traiNNer and BasicSR use `false`.
        crop: The crop's side, in HR pixels.
        crop_mode: A random patch, or a random resized crop.
        resize: Resize the shorter side to this before the crop.
        shorter_side: "Of the `resized-` layouts, which need `crop_mode: resized`. One value or several; by default 800."
        labelled: Deliver each sample with a class number, which costs a second tensor for each batch.
        paired.lr_workload: Another workload of the package, which holds the LR images.
        paired.scale: HR's size divided by LR's.
        cache: The state of [the page cache](../method.md#the-page-cache). Give one value or both.
        disks: Directories, relative to the plan's folder. By default, the artifact root.
        disks.path: The directory, if a disk is given as a mapping.
        disks.cache: Overrides `cache` for this disk.
        worker_profiles.decoder: Use this profile with only this one of the plan's decoders.
        worker_profiles.image_folder: Use torchvision's `ImageFolder` and transforms, up to `PILToTensor`, in place of this tool's Dataset.
        worker_profiles.fix: >-
          With `image_folder`, some of [`apply`'s speed-ups](../apply.md#what-is-sped-up) joined by `+`, such as `region+resample`, `fuse`, `buffers`, `allocator` or `reduce`.
          Only `reduce` changes pixels: each table then gives the worst PSNR against `ImageFolder`'s own crop. The cache is not offered, since a run loops over its images.
        worker_profiles.reduced_decode: >-
          Pillow or simplejpeg scales a JPEG down while it decodes, but never below the size that `resize` or the smallest resized crop needs.
          **The pixels differ.** Each table gives the worst image's PSNR against Pillow's full decode. Under 35 dB, the pipeline is never recommended.
        worker_profiles.allocator: >-
          `keep` tells glibc to [keep freed memory](../method.md#the-allocator). That also speeds up a model on the CPU, so such a pipeline gets its own ceiling there.
        worker_profiles.loader: A thread pool can replace the worker processes. No batch is copied then, but the threads share the GIL with the training loop.
        worker_profiles.pin_memory: Refused without a GPU, where torch would ignore it.
    train-step:
      introduction: It takes the keys of `storage-supply`, and these. Its cache is always warm. A spec publishes it under the claim `training`.
      extends: storage-supply
      keys: &step
        layouts: As above, with another default.
        crop: As above, with another default.
        ceiling: Also measure [the ceiling](../plans.md#training-steps), which is the baseline of the ratios.
        model: A torchvision classifier or [your own](python.md#your-own-model). By default `resnet18`; for pairs, `small-sr`.
        device: "`cpu`, `cuda` or `cuda:N`."
        step_ms: How long to sleep for each batch.
    simulated-step:
      introduction: It takes the keys of `train-step`, without `model` and `device`. A spec publishes it under the claim `loader-sizing`.
      extends: train-step
      keys: *step
    script-supply:
      introduction: Only `profile` can write and run it, since its runs are forks of your script. Its profiles have the DataLoader's keys, and these.
      extends: loader-supply
      keys:
        worker_profiles.script: The name of the script's Dataset.
        worker_profiles.fix: What is changed in this profile, such as `apply`.
        worker_profiles.hit_percent: The share of samples that come from the cache.
        worker_profiles.fill_percent: The share of samples that are put into the cache.
  spec:
    schema_version: The version of this format.
    claim_scope: What the outputs claim; one or a list. Each [protocol](../method.md#what-is-measured) supports one claim.
    filters: A field and a value, or a list of values. By default, every run is selected.
    statistic: There is no other.
    practical_margin_percent: The margin of the [verdicts](../method.md#statistics).
    generator_revision: Recorded as you give it. By default, a digest of the source of `publish`.
    outputs: See [the outputs](../paper.md#the-spec). For the claims `training` and `loader-sizing`, the default is `[training]`.
    formats: Of tables, and of figures.
    baseline: The decoder that ratios are relative to. For layouts, the baseline is the plain files with this decoder; by default, the plan's baseline.
    baseline_threads: That decoder's thread count.
    workers: The worker count of the main table. By default 8, or else the most that every column has.
    accept_missing_blocks: Publish although planned runs are missing. Each cell then says how many blocks it has.
  filters: In a filter, you may cut an ID to its first 8 characters, and `none` matches a field that is not set. The fields are
  syntax: |
    ## Syntax and limits

    A plan or spec is UTF-8, or UTF-16 with a byte-order mark. YAML anchors and merges work. Errors are reported in this order: tabs and other syntax errors; all unknown and duplicate keys, each with its line; IDs that do not match the package. A decoder, layout or environment that no run would use gets a warning.

    The limits are 256 KiB, 32 levels, 20,000 values with aliases expanded, 1,000 repetitions, 2,000 configurations and 100,000 runs.

    ## JSON Schemas

    `schemas/` holds the schemas of plans, specs and each file of a bundle. `imread-benchmark schemas --output-dir DIR` writes those of the installed release. For an editor that uses the YAML language server, begin a file with:

    ```yaml
    # yaml-language-server: $schema=schemas/plan.schema.json
    ```

    The schemas describe the usual spelling; the tool also accepts other letter case and quoted numbers. It also checks what a schema cannot: that a decoder is installed, that IDs match, and that statistics follow from the samples. A template is not valid until its placeholders are filled in.

json:
  introduction: |
    # JSON output

    A command with a `--json` flag prints one JSON object on stdout when you give it. The others below always do. Progress and warnings go to stderr.

    Every object has `schema_version`, which is `"2.0"`. `a[].b` means the key `b` of each item of the list `a`. An interval is `[low, high]` at 95% confidence, and a share is from 0 to 1. The [glossary](../method.md#glossary) explains the terms.
  # An object that has all the keys of a shape links to it. The larger shapes come first.
  shapes:
    a result:
      config_id, protocol, decoder, threads, workers, settings: As in [a configuration](#a-configuration).
      images_per_second: The geometric mean over the blocks.
      ratio_to_baseline, interval, verdict: The speed relative to the baseline, with its interval and [verdict](../method.md#statistics). The baseline's own interval and verdict are null.
      is_baseline: Whether this row is the baseline.
      paired: Whether the two runs of each ratio shared a block and a host.
      blocks, planned_blocks: How many blocks were measured, and planned.
      dropped: Whether it was dropped at a [look](../method.md#looks).
      outlier_blocks: The blocks whose ratio is an outlier. They are kept.
      cpu_seconds_per_image, page_faults_per_image: Of the process and its workers.
      native_codec: The JPEG codec and its version. Null where no JPEG is decoded.
      decoder_threads: As the library reported it. Null if it has no such setting.
      psnr_db: The worst PSNR, if the pixels differ.
      support_set_id, item_count: The set of timed files, and its size.
    a failure:
      config_id, protocol, decoder, threads, workers, settings: As in [a configuration](#a-configuration).
      block, run_key: Which run it is.
      state: Whether it failed or is missing.
      cause, log: Why it failed, and the path of its log.
    a configuration:
      config_id: Its ID.
      protocol: "[What is timed](../method.md#what-is-measured)."
      decoder: The decoder's name.
      threads: A number, or `"default"`.
      workers: The worker count. Null in `decode-memory`.
      settings: The pipeline's settings, which depend on the protocol.
    an exclusion:
      path: The file.
      decoder: The decoder that failed on it. Null if none was given the file.
      kind, reason: The [kind of finding](../datasets.md), and its details.
    a warning:
      kind: A stable name, such as `one-block` or `worker-memory`.
      message, advice: What was seen, and what to do.
  # The meaning of a key wherever it stands, unless its command gives another.
  shared:
    artifact_root: The results folder.
    report: The path of the HTML report.
    plans: The paths of the plans that it wrote.
    results: A row for each configuration.
    warnings: Each warning.
    excluded: The files that were left out.
    failures: The runs that failed.
    run_counts: The numbers of runs.
    sample: The images that were measured.
    found_files, found_files_is_estimate: How many images the dataset has, and whether that is an estimate.
    sampled_files: How many were measured.
    skipped_files: Counts of the files that are not images.
    demonstration: Whether the built-in sample was used.
    descriptor: The path of the package's `package.json`.
    package_id: The package's ID.
    plan_id: The plan's ID.
    campaign_id, environment_id, platform_id, runner_id: The ID of that part.
    workload_id: The workload's name.
    workloads: Each workload.
    claim, scope: What the figures may be said to show, as a name and in words.
    summary: The answer in words.
    tied_with: The configurations that tie with it.
    module: The path of the Python file that was written.
    python: Python code that follows the advice.
    decoder: The decoder's name.
    reason, cause: Why.
    path: The path.
    output, output_dir: Where it was written.
    files: The files that were written.
    item_count: The number of images.
    run_count: The number of runs.
    bundle_count: The number of valid bundles.
    missing_run_count: Planned runs that have no valid bundle.
    unplanned_bundle_count: Bundles that no campaign record lists.
    invalid: The invalid bundles.
    complete: Whether every planned run has a valid bundle.
    rival_run_keys: Runs for which this folder and the store each hold a different valid bundle.
    store: The store's URI.
    cache_hit: Whether an intact local copy was reused.
    skipped: The images that were left out.
    renamed: The names that had to change, and their new names.
    layout: The layout's name.
    paired_output, scale: For pairs, where LR was written, and the scale.
    source_count: The number of source images.
  own:
    artifacts pull:
      bundle_count: The number of valid bundles in the store.
      new_bundle_count: How many of them were fetched now.
      damaged: What is damaged in the store.
    artifacts validate:
      status: "`valid`, `invalid` or `empty`. The last two exit with 1."
      ignored: Stray files, and copies of bundles under other names.
    campaign run:
      campaigns: With `--scheduler`, one for each kind of node.
      environment_descriptor: The path of the environment's descriptor.
      remote: With `--remote-store`, what was exchanged.
      remote.pulled, remote.uploaded, remote.pending: Bundles fetched, sent, and still to be sent.
      run_counts.skipped: &stored Runs that were already stored.
      run_counts.completed, run_counts.failed: &measured Runs that this call completed, and that failed.
    campaign status:
      campaigns: Each campaign in the folder.
      campaigns[].experiment_name: From its plan.
      campaigns[].unfinished: Its failed and missing runs.
      run_counts.planned, run_counts.done, run_counts.missing, run_counts.failed: Runs in that state, in all campaigns.
      campaigns[].run_counts.planned, campaigns[].run_counts.done, campaigns[].run_counts.missing, campaigns[].run_counts.failed: Runs in that state.
    gate: &gate
      outcome, exit_status: See [verdicts](../gate.md#verdicts).
      margin_percent, confidence: The margin, and each interval's confidence.
      differences: What differs between the two environments.
      summary: The path of the Markdown summary, if there is one.
      results: A row for each comparison.
      results[].subject: What was compared.
      results[].verdict, results[].cause: The verdict, and its reason if that is not speed.
      results[].ratio, results[].interval: The candidate's speed divided by the baseline's.
      results[].paired: Whether the two sides took turns.
      results[].blocks, results[].blocks_needed: The blocks measured, and those that an inconclusive result needs.
      results[].baseline_images_per_second, results[].candidate_images_per_second: Each side's rate.
      results[].baseline_native_codec, results[].candidate_native_codec: Each side's JPEG codec.
      results[].baseline_decoder_threads, results[].candidate_decoder_threads: Each side's thread count.
    compare:
      <<: *gate
      baseline, candidate: The two folders.
    dataset check:
      csv: The path of the CSV.
      file_count, faulty_file_count: The files checked, and those with a finding.
      findings: Every finding.
      decoders: Counts for each decoder.
      decoders[].ok, decoders[].unverified, decoders[].other_format, decoders[].refused, decoders[].wrong_pixels, decoders[].crashed, decoders[].hung: Files with [that outcome](../datasets.md).
      given_up: Decoders that were given up, each with `decoder` and `reason`.
      unavailable: Decoders that do not work here.
    dataset fodb-package:
      scenes: The scenes that were picked.
    dataset inspect:
      workloads: Each workload's description, with every odd file.
    dataset publish:
      remote_descriptor: The key of `package.json` in the store, which `gcp launch` and `dataset materialize` take.
    dataset resize:
      format, quality, shorter_side: The settings.
      resized_count: The images that were shrunk. The others were copied.
      source_bytes, output_bytes: The sizes before and after.
    dataset shards:
      pattern: The shards' paths, as one pattern.
      shard_count, class_count: The numbers of shards and of classes.
      fields: The number of images in each field.
      seed: The seed of the order.
    dataset tiles:
      item_count: The number of tiles.
    doctor:
      checks: Each thing that was looked at.
      checks[].name, checks[].ok, checks[].seen, checks[].fix: Its name, whether it is fine, what was seen, and what to do.
      noise: From comparing Pillow with itself.
      noise.blocks, noise.block_percent: The number of blocks, and the standard deviation of a block's ratio.
      noise.detectable_percent: The change that a default gate tells from none, four times in five.
      noise.caught_percent: The loss that it calls `slower` as often.
    environment provision:
      python, descriptor: The paths of the environment's Python and of its descriptor.
      cache_key: The environment's name in the cache.
      origin: "`built`, `cache` or `store`."
      revision: The source revision that it records.
    gcp cancel:
      name, zone, deleted: The VM, its zone, and `true`.
    gcp launch:
      dry_run: Whether `--dry-run` was given.
      launches: One for each VM. In a dry run, each has `name`, `machine_type`, `run_count`, `estimated_hours`, `max_hours` and the exact `request`.
    gcp status:
      project, launches: The project, and the state of each launch.
    list-decoders:
      decoders: Each decoder.
      decoders[].name, decoders[].distribution, decoders[].version: Its name, and its library's name on PyPI and version.
      decoders[].available, decoders[].cause, decoders[].fix: Whether it works here; if not, why, and what to do.
      decoders[].system_library, decoders[].install_help: What it needs beyond pip.
      decoders[].formats, decoders[].protocols: The image formats and protocols that it supports.
      decoders[].native_codec: Its JPEG codec.
      decoders[].output_contract: "`normalized-rgb`."
      decoders[].thread_control, decoders[].fork_safe: Whether its threads can be set, and whether it works after a fork.
    plan follow-up:
      plans: A plan for each platform and stage.
      plans[].cells: The decoders that it measures.
      plans[].cells[].threads: Its thread count.
      plans[].workers: The worker counts that it measures.
      plans[].machine_type: Where to run it.
    plan instantiate:
      plans: A plan for each workload.
    plan validate:
      run_count_per_platform: The number of runs on each kind of machine.
    platform capture:
      descriptor: The path of the file, for `--platform-descriptor`.
    profile: &profile
      diagnosis: The [wait for data](../profile.md#the-wait). Null if it cannot be told.
      diagnosis.bottleneck: Whether the wait is over 10% of the time.
      diagnosis.td_share, diagnosis.td_share_interval: The share of the time spent waiting. The interval is null with a single cycle.
      diagnosis.td_seconds, diagnosis.compute_seconds: The mean wait and work for a batch.
      diagnosis.steps: The number of steps that were counted.
      diagnosis.simulated: Whether a sleep stood in for the step.
      sample_seconds, sample_count: One sample's time in a worker, and the number of samples timed.
      waiting_share: The share of a sample's time that is not CPU work.
      stages: "[The stages](../profile.md#the-stages), costliest first."
      stages[].name, stages[].seconds, stages[].share: Its name, and its time for one sample.
      stages[].line, stages[].function: Your line, and the library function below it, that cost most in this stage.
      stages[].waiting_seconds: The part of its time that is not CPU work.
      lines: The costliest lines of your own files.
      lines[].line, lines[].seconds, lines[].share: The line, and its time for one sample.
      lines[].function: The costliest library function below it.
      warnings: The [faults](../profile.md#symptoms), and other warnings.
      fix: "[What `apply` gains](../profile.md#the-fix). Null if that was not measured."
      fix.proven: Whether the whole interval is above 1.05.
      fix.ratio_to_present, fix.interval: The loader's gain in later epochs.
      fix.first_epoch_ratio, fix.first_epoch_interval: Its gain in the first epoch.
      fix.cached_share, fix.cache_budget_bytes, fix.dataset_bytes: The share of the decoded dataset that the cache holds, and the sizes of both.
      fix.training_gain: The most that training can gain.
      fix.workers: The worker count, which is your own.
      fix.changes: The speed-ups that act.
      fix.changes[].name: The [speed-up's name](../apply.md#what-is-sped-up).
      fix.changes[].gain, fix.changes[].interval: Always null.
      fix.pixel_levels, fix.psnr_db: With `--accept-other-pixels`, the largest change of a pixel, out of 255, and the worst PSNR.
      fix.module: The path of `faster.py`.
      not_searched: Why no fix was measured, or null.
      cores_needed: The cores that would feed the step under `apply`, or null.
      advice: The proven [advice](../profile.md#advice).
      advice[].name: "`workers`, `tiles`, `copy`, `uint8`, `float32` or `one-thread`."
      advice[].gain, advice[].interval: Its gain on top of `apply`.
      advice[].command: The command that builds the tiles or the copy, or null.
      results[].stage: "`confirm` for the fix, or `advice`."
      results[].name: The pipeline's name.
      loader: The number of the loader that was profiled.
      loaders: Every loader that the script made.
      loaders[].dataset, loaders[].batch_size, loaders[].workers, loaders[].trains: Its Dataset's class, its settings, and whether it feeds training.
      ranks: The number of ranks.
      log: The path of the script's own output.
      script_files: What [the guard](../safety.md#the-file-guard) did.
      script_files.folder, script_files.moved: Where the script's new files now are, and which they are.
      script_files.restored: The paths that were put back.
      script_files.conflicts: Files that could not be put back, each with `path`, `cause` and the path of its `original`.
    train compare:
      <<: *profile
      model, device, accelerator, simulated: What took the steps.
      run_counts.skipped: *stored
      run_counts.completed, run_counts.failed: *measured
      diagnosis.name, diagnosis.workers, diagnosis.images_per_second: The Dataset's name, its worker count, and the images trained each second.
      diagnosis.lost_share: Equals `td_share`.
      diagnosis.config_id, diagnosis.protocol, diagnosis.decoder, diagnosis.threads, diagnosis.settings, diagnosis.proven, diagnosis.ratio_to_ceiling, diagnosis.ratio_to_ceiling_interval, diagnosis.lost_share_interval: &unmeasured Null. A plan with `train-step` measures it.
      recommendation: Null unless the fix is proven.
      recommendation.name: The name of the fix.
      recommendation.ratio_to_present: The most that training can gain.
      recommendation.won_back_share: The share of the time that this saves.
      recommendation.changes, recommendation.workers, recommendation.psnr_db, recommendation.module: As in `fix`.
      recommendation.changes[].name, recommendation.changes[].gain, recommendation.changes[].interval: As in `fix`.
      recommendation.config_id, recommendation.protocol, recommendation.decoder, recommendation.threads, recommendation.settings, recommendation.interval, recommendation.won_back_share_interval, recommendation.python, recommendation.images_per_second, recommendation.td_share, recommendation.td_share_interval, recommendation.lost_share, recommendation.lost_share_interval, recommendation.ratio_to_ceiling, recommendation.ratio_to_ceiling_interval: *unmeasured
    publish:
      current: With `--check`, whether every output is up to date.
      differences: With `--check`, each file that is missing, edited or stale.
      removed: Without `--check`, the old outputs that were removed.
    report:
      invalid_bundle_count: The number of invalid bundles.
      output: The path of the page.
      bundle_count, missing_run_count: The numbers of valid bundles, and of missing runs.
    run:
      run_counts.skipped: *stored
      run_counts.completed, run_counts.failed: *measured
      recommendation: The decoder and worker count to use. Null if no decoder qualified.
      recommendation.fastest: The fastest of those that tie.
      recommendation.fastest.ratio_to_recommended: Its speed divided by the recommended one's.
      recommendation.has_verdict: False for a single block.
      recommendation.unmeasured_ties: Decoders that led or tied in the screen, but were not measured in a DataLoader.
      set_aside: Decoders that do not work here, or on these images.
      screened_out: Decoders that lost the screen.
      worker_python: The Python that measured.
    storage compare:
      run_counts.skipped: *stored
      run_counts.completed, run_counts.failed: *measured
      recommendation: The layout to use, or null. Its module is `layout_loader.py`.
      alternative: The layout for other readers, such as traiNNer, or null. Its module is `other_layout_loader.py`.
      lossy_alternative: A smaller copy, or null. Its module is `lossy_layout_loader.py`.
      recommendation.audience, alternative.audience, lossy_alternative.audience: Whom it is for.
      recommendation.name, alternative.name, lossy_alternative.name, results[].name: The layout's name with its settings, such as `npy mmap`.
      recommendation.commands, alternative.commands, lossy_alternative.commands: The commands that build it.
      recommendation.option_lines, alternative.option_lines, lossy_alternative.option_lines: The lines for a trainer's options file.
      recommendation.standalone_python, alternative.standalone_python, lossy_alternative.standalone_python: Code that reads it without this package.
      disk_comparisons: Each layout on a second disk, with `config_id`, `against_config_id`, `ratio`, `interval` and `verdict`.
      sample.projection_factor: The dataset's size divided by the sample's.
      results[].layout_id: The ID of the layout as built.
      results[].cache: "`warm` or `cold`."
      results[].disk: The disk that was read.
      results[].disk.path, results[].disk.device, results[].disk.filesystem, results[].disk.kind, results[].disk.virtual: Its description. A virtual disk that calls itself rotational is recorded as of unknown kind.
      results[].loop_seconds: The time to load as many samples as there are images.
      results[].loop_seconds.mean, results[].loop_seconds.standard_deviation: Over the runs.
      results[].percent_of_files, results[].percent_interval: That time as a percentage of the time of `files`.
      results[].td_seconds: The wait for a full batch, with no model running.
      results[].td_seconds.mean, results[].td_seconds.median, results[].td_seconds.p95, results[].td_seconds.batches: Its statistics, and the number of batches.
      results[].read_bytes_per_sample: With a cold cache, the bytes that came from the disk.
      results[].bytes_on_disk, results[].conversion_seconds: The size and build time for the sample.
      results[].projected_bytes_on_disk, results[].projected_conversion_seconds: The same, scaled to the whole dataset.
      results[].epochs_to_repay: The build time, divided by the time that an epoch saves over your present layout.
      results[].read_by: The trainers and libraries that read it.
      results[].lossy: Whether the pixels differ.
      results[].shuffle: "`full` or `buffer`."
