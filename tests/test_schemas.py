import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from imread_benchmark.datasets.package import Package
from imread_benchmark.plans.writer import instantiate
from tests.lab import PROJECT
from tests.manual.pages import block


def validator(name):
    schema = json.loads((PROJECT / f"schemas/{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_committed_schemas_are_the_generated_ones(lab):
    names = lab.cli("schemas", "--output-dir=.").json["files"]
    assert names == sorted(path.name for path in (PROJECT / "schemas").iterdir())
    for name in names:
        assert (lab.path / name).read_text() == (PROJECT / "schemas" / name).read_text(), (
            "run `imread-benchmark schemas --output-dir schemas`"
        )


def test_real_plans_specs_and_bundles_are_valid(lab):
    package = Package.open(lab.package().path)
    examples = PROJECT / "examples"
    for template in set(examples.glob("*.yaml")) - set(examples.glob("publication*")):
        [plan] = instantiate(template, package, [], lab.path / template.stem)
        validator("plan").validate(yaml.safe_load(plan.path.read_text()))
    validator("plan").validate(yaml.safe_load(block("docs/plans.md", "yaml")))
    for spec in PROJECT.glob("examples/publication*"):
        validator("publication").validate(yaml.safe_load(spec.read_text()))
    for path in PROJECT.glob("tests/frozen/2.0/root/runs/*/*.json"):
        validator(f"bundle-{path.stem.lower()}").validate(json.loads(path.read_text()))


MATRIX = "matrix: {decoders: [pillow], protocols: decode-memory}\n"


@pytest.mark.parametrize(
    ("name", "text", "valid"),
    [
        ("plan", MATRIX + "schema_version: 2.0", True),
        ("plan", "matrix: {decoders: {opencv: {threads: 1}}, protocols: {decode-memory: }}", True),
        ("plan", MATRIX + "repetitons: 3", False),
        ("plan", MATRIX + "repetitions: 0", False),
        (
            "plan",
            "matrix: {decoders: {opencv: {threads: [many]}}, protocols: decode-memory}",
            False,
        ),
        ("plan", "matrix: {decoders: pillow, protocols: {loader-supply: {crop: big}}}", False),
        ("plan", "matrix: {decoders: pillow, protocols: {loader_supply: {}}}", False),
        ("publication", "{claim_scope: training, filters: {config.workers: [0, 2]}}", True),
        ("publication", "claim_scope: everything", False),
        ("publication", "{claim_scope: training, filters: {colour: red}}", False),
        ("publication", "{claim_scope: training, outputs: [pie]}", False),
    ],
)
def test_an_editor_sees_what_the_program_would_refuse(name, text, valid):
    assert validator(name).is_valid(yaml.safe_load(text)) == valid
