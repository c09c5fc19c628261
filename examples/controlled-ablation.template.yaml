# 40 runs for each workload of a controlled package, each decoder on one thread. It needs the extra
# `mainstream`, but no system library.
schema_version: "2.0"
experiment_name: ablation-WORKLOAD_ID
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
    opencv: {threads: [1]}
    simplejpeg: {threads: [default]}
    torchvision: {threads: [1]}
    imagecodecs: {threads: [default]}
    kornia: {threads: [default]}
    pyvips: {threads: [1]}
    ajpegli: {threads: [default]}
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
