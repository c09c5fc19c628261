# 15 runs, in the environment of the extra `tensorflow`. Pillow is measured there again, since
# environments are never pooled: compare the ratios to it, not the rates.
schema_version: "2.0"
experiment_name: tensorflow-WORKLOAD_ID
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
    tensorflow: {threads: [default, 1]}
  protocols:
    decode-memory: {}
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
