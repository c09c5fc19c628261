"""A publication spec as people type it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from imread_benchmark.core.documents import SCHEMA_VERSION
from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.typed import OneOrMany, Section, Word, validate_section
from imread_benchmark.core.yamlfile import Node, YamlFile, read_yaml
from imread_benchmark.decoders.registry import REFERENCE, normal_name
from imread_benchmark.evidence.statistics import MARGIN_PERCENT
from imread_benchmark.paper.filters import FIELDS
from imread_benchmark.plans.protocols.profiles import MAXIMUM_WORKERS
from imread_benchmark.plans.schema import SchemaVersion, Threads

Claim = Literal["decoder-capacity", "loader-supply", "storage-supply", "loader-sizing", "training"]
OutputName = Literal["main", "appendix", "agreement", "coverage", "ablation", "storage", "training"]
Format = Literal["markdown", "csv", "latex", "svg", "pdf", "png"]

_TRAINING_CLAIMS = {"loader-sizing", "training"}
_SUFFIXES = {"md": "markdown", "tex": "latex"}


def _format(value: object) -> object:
    return _SUFFIXES.get(value, value) if isinstance(value, str) else value


class SpecFile(Section):
    schema_version: SchemaVersion = SCHEMA_VERSION
    claim_scope: OneOrMany[Word[Claim]] = Field(
        min_length=1, description="What the outputs claim. Every selected bundle must support it."
    )
    filters: dict[str, list[str]] = Field(
        default_factory=dict, description="A bundle is selected if each field has a listed value."
    )
    statistic: Word[Literal["images_per_second"]] = "images_per_second"
    practical_margin_percent: float = Field(default=MARGIN_PERCENT, ge=0, lt=100)
    generator_revision: str | None = Field(
        default=None, min_length=1, description="By default, a digest of the generator's source."
    )
    outputs: OneOrMany[Word[OutputName]] = Field(default=["main", "appendix"])
    formats: OneOrMany[Word[Annotated[Format, BeforeValidator(_format)]]] = Field(
        default=["markdown", "csv", "latex"], min_length=1
    )
    baseline: Annotated[str, AfterValidator(normal_name)] = Field(
        default=REFERENCE, description="The decoder that ratios are to."
    )
    baseline_threads: Threads = "default"
    workers: int | None = Field(
        default=None,
        ge=0,
        le=MAXIMUM_WORKERS,
        description="Of the main table. By default 8, or else the most that every column has.",
    )
    accept_missing_blocks: bool = Field(
        default=False, description="Publish although planned runs are missing, and show that."
    )


@dataclass(frozen=True)
class Spec:
    file: SpecFile
    source: YamlFile
    filter_lines: dict[str, int]

    @property
    def claims(self) -> list[str]:
        return sorted(set(self.file.claim_scope))

    @property
    def baseline(self) -> tuple[str, int | None]:
        threads = self.file.baseline_threads
        return self.file.baseline, None if threads == "default" else threads

    def error(self, key: str, message: str, fix: str) -> InputError:
        line = self.filter_lines.get(key) or self.source.line_of(key)
        return self.source.error(line, message, fix)


def read_spec(path: Path) -> Spec:
    file = read_yaml(path)
    content = file.root.plain()
    if not isinstance(content, dict) or "matrix" in content:
        cause = "a plan, not a publication spec" if isinstance(content, dict) else "not a spec"
        fix = "start from examples/publication.template.yaml"
        raise file.error(file.root.line, cause if content else "empty", fix)
    filters: dict[str, Node] = {}
    node = file.root.child("filters")
    if node and isinstance(node.value, dict):
        _flatten(node.value, "", filters, file)
    elif node and node.value:
        file.note(node.line, "filters must hold 'field: value' lines", "remove the dashes")
    values = {name: _values(name, node, file) for name, node in filters.items()}
    typed = validate_section(SpecFile, content | {"filters": values}, file)
    file.raise_mistakes()
    assert typed is not None
    if "outputs" not in typed.model_fields_set and set(typed.claim_scope) <= _TRAINING_CLAIMS:
        typed = typed.model_copy(update={"outputs": ["training"]})
    return Spec(typed, file, {name: node.line for name, node in filters.items()})


def _flatten(nodes: dict[str, Node], prefix: str, found: dict[str, Node], file: YamlFile) -> None:
    """`config: {decoder: x}` is `config.decoder: x`."""
    for key, node in nodes.items():
        name = prefix + key.strip()
        if name in found:
            file.note(node.line, f"duplicate filter '{name}'", f"see line {found[name].line}")
        elif name in FIELDS:
            found[name] = node
        elif node.value and isinstance(node.value, dict):
            _flatten(node.value, f"{name}.", found, file)
        else:
            whole = [field for field in FIELDS if field.endswith(f".{name}")]
            fix = suggest(whole[0] if whole else name, FIELDS)
            file.note(node.line, f"a filter on the unknown field '{name}'", fix)


def _values(name: str, node: Node, file: YamlFile) -> list[str]:
    items = node.value if isinstance(node.value, list) else [node]
    texts = [item.value for item in items if isinstance(item.value, str)]
    if not texts or len(texts) < len(items):
        fix = "give one, or a list; write 'none' for a field that is not set"
        file.note(node.line, f"the filter {name} needs a value", fix)
    return sorted(set(texts))
