schema_version: "2.0"
repetitions: 2
dataset:
  descriptor: packages/1cc6f17b4ab36a7283867be7ede358ad45fedaedb2bf6b63b7457db66e1ca539/package.json
matrix:
  decoders:
    pillow:
    opencv: {threads: [1]}
  protocols:
    decode-memory:
    loader-supply:
      worker_profiles: [{workers: 2, batch_size: 2}]
measurement: {schedule: turns, minimum_timed_seconds: 0.05}
