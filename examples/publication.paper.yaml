# yaml-language-server: $schema=../schemas/publication.schema.json
# Everything of the FODB experiment. The filter leaves out the smoke and TensorFlow.
schema_version: "2.0"
claim_scope: [decoder-capacity, loader-supply]
filters:
  # The follow-up stages have these names too.
  experiment_name: [paper-fodb-native, paper-fodb-mixed]
workers: 8
outputs: [main, appendix, agreement, coverage]
formats: [markdown, csv, latex, svg, pdf, png]
