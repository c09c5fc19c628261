# yaml-language-server: $schema=../../schemas/publication.schema.json
schema_version: "2.0"
claim_scope: [decoder-capacity, loader-supply]
workers: 2
outputs: [main, agreement]
formats: [markdown, latex, svg]
generator_revision: worked-example  # fixed, so that only a change in the outputs fails the check
