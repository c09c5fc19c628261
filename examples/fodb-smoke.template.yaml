# 9 runs. Run it on every machine before the experiment: it takes the same path, in minutes.
schema_version: "2.0"
experiment_name: smoke-WORKLOAD_ID
seed: 20260729
repetitions: 1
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
  protocols:
    decode-memory: {}
    loader-supply:
      worker_profiles:
        - {workers: [0], batch_size: 1}
        - {workers: [2], batch_size: 1, prefetch_factor: 1, persistent_workers: true, multiprocessing_start_method: spawn}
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
