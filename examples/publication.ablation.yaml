# yaml-language-server: $schema=../schemas/publication.schema.json
# For an artifact root that holds the campaigns of controlled-ablation.template.yaml, and no others.
schema_version: "2.0"
claim_scope: decoder-capacity
outputs: [ablation, main]
formats: [markdown, csv, latex, svg, pdf, png]
