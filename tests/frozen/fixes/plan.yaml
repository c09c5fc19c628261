schema_version: "2.0"
repetitions: 1
dataset:
  descriptor: ../2.0/training/packages/9a18f3e5cf4d928908f0f10d8f2f5bb51975eec87e46edc3857fdbf06862f959/package.json
matrix:
  decoders: [pillow]
  protocols:
    storage-supply:
      layouts: files
      crop: 16
      crop_mode: resized
      worker_profiles:
        - {workers: 1, batch_size: 2, image_folder: true, fix: region+buffers+fuse}
        - {workers: 0, batch_size: 2, image_folder: true, fix: reduce}
measurement: {schedule: turns, warmup_passes: 0, minimum_timed_seconds: 0.002}
