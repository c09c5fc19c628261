# yaml-language-server: $schema=../schemas/publication.schema.json
# A first spec: the main table and the appendix of one workload's DataLoader runs.
schema_version: "2.0"
claim_scope: loader-supply
filters: {config.protocol_id: loader-supply, dataset.workload_id: fodb-native}
statistic: images_per_second
practical_margin_percent: 5
# generator_revision: "<git revision>"  # optional; by default, a digest of the generator's source
