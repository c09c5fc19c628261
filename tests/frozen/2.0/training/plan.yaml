schema_version: "2.0"
repetitions: 1
dataset:
  descriptor: packages/9a18f3e5cf4d928908f0f10d8f2f5bb51975eec87e46edc3857fdbf06862f959/package.json
matrix:
  decoders: [pillow]
  protocols:
    train-step:
      model: shufflenet_v2_x0_5
      resize: 36
      crop: 32
      worker_profiles: {workers: 1, batch_size: 2, loader: threads, reduced_decode: true}
    simulated-step:
      step_ms: 2.5
      resize: 36
      crop: 32
      ceiling: false
measurement: {schedule: turns, warmup_passes: 0, minimum_timed_seconds: 0.002}
