schema_version: "2.0"
repetitions: 4
dataset:
  descriptor: packages/f2ce824c702232f945b4446a8976e525436710c203d3c4a31c3b7cc0a3a85eae/package.json
matrix:
  decoders: [pillow, simplejpeg, kornia, imageio]
  protocols: [decode-memory]
measurement: {schedule: frozen, minimum_timed_seconds: 0.1, looks: [3], drop_losers: true}
execution: {start: fork}
