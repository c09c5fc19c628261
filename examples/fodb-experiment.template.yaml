# The paper's matrix: 15 thread settings x (decode-memory, and 0, 2, 4, 8 workers) x 5 blocks,
# so 375 runs for each workload and platform. It needs the extra `mainstream`, and libturbojpeg 3.
schema_version: "2.0"
experiment_name: paper-WORKLOAD_ID
seed: 20260729
repetitions: 5
dataset:
  descriptor: /data/datasets/PACKAGE_ID/package.json  # instantiate writes the real one; the flag overrides it
  package_id: PACKAGE_ID
  workload_id: WORKLOAD_ID
  manifest_id: MANIFEST_ID
  selection: {method: all, expected_items: ITEM_COUNT}
  logical_repeat_factor: 1
matrix:
  decoders:
    pillow: {threads: [default]}
    opencv: {threads: [default, 1]}
    simplejpeg: {threads: [default]}
    torchvision: {threads: [default, 1]}
    imageio: {threads: [default]}
    skimage: {threads: [default]}
    imagecodecs: {threads: [default]}
    kornia: {threads: [default]}
    pyvips: {threads: [default, 1]}
    turbojpeg: {threads: [default]}
    jpeg4py: {threads: [default]}
    ajpegli: {threads: [default]}
  protocols:
    decode-memory: {}
    loader-supply:
      delivery: array
      worker_profiles:
        - {workers: [0], batch_size: 1}
        # spawn for all, since pyvips hangs after fork and a ratio must not compare start methods
        - {workers: [2, 4, 8], batch_size: 1, prefetch_factor: 1, persistent_workers: true, multiprocessing_start_method: spawn}
measurement:
  warmup_passes: 1
  timed_passes_per_run: 1
  minimum_timed_seconds: 1.0
  output_contract: normalized-rgb
  support_policy: common  # or operational
execution:
  per_run_subprocess: true   # false is refused
  checkpoint_each_run: true  # false is refused
  run_timeout_seconds: 3600
  maximum_memory_fraction: 0.6
