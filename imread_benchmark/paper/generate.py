"""Make every file of a publication, in memory. Nothing here depends on a path, clock or locale."""

import json
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import imread_benchmark
from imread_benchmark.core.documents import SCHEMA_VERSION
from imread_benchmark.core.ids import hash_bytes, hash_file, make_id
from imread_benchmark.paper.outputs.ablation import ablation_output
from imread_benchmark.paper.outputs.agreement import agreement_output
from imread_benchmark.paper.outputs.appendix import appendix_output
from imread_benchmark.paper.outputs.coverage import coverage_output
from imread_benchmark.paper.outputs.main import main_output
from imread_benchmark.paper.outputs.output import Output
from imread_benchmark.paper.outputs.storage import storage_output
from imread_benchmark.paper.outputs.training import training_output
from imread_benchmark.paper.results import results, rounded
from imread_benchmark.paper.selection import Selection
from imread_benchmark.paper.spec import OutputName
from imread_benchmark.report.csv import csv_bytes
from imread_benchmark.report.latex import latex
from imread_benchmark.report.tables import markdown

RESULTS, PROVENANCE = "results.json", "provenance.json"
KIND_PREFIX = "publication-"

_OUTPUTS: dict[OutputName, Callable[[Selection], Output]] = {
    "main": main_output,
    "appendix": appendix_output,
    "agreement": agreement_output,
    "coverage": coverage_output,
    "ablation": ablation_output,
    "storage": storage_output,
    "training": training_output,
}
_FIGURE_FORMATS = ("svg", "pdf", "png")
_GENERATING_SOURCE = (
    "evidence/*.py",
    "paper/**/*.py",
    *(f"report/{name}.py" for name in ("charts", "csv", "figures", "latex", "names", "records")),
    *(f"report/{name}.py" for name in ("storage", "tables", "training", "verdict")),
)


def generate(selection: Selection) -> dict[str, bytes]:
    """By file name, the provenance last."""
    spec = selection.spec.file
    if any(panel.trains for panel in selection.panels) and {"main", "appendix"} & {*spec.outputs}:
        message = "main and appendix are of supply, and the selection has runs of a training step"
        raise selection.spec.error("outputs", message, "write outputs: [training]")
    # All are made before any is drawn, so that a refusal comes at once.
    outputs = {
        name: _OUTPUTS[name](selection) for name in get_args(OutputName) if name in spec.outputs
    }
    files = {RESULTS: _document("results", results(selection))}
    for name, output in outputs.items():
        files |= _tables(name, output, set(spec.formats))
    figures = [name for name in _FIGURE_FORMATS if name in spec.formats and outputs]
    if figures:
        from imread_benchmark.report.figures import draw  # matplotlib is slow to import

        for name, output in outputs.items():
            for suffix, chart in output.charts.items():
                drawn = draw(chart, figures)
                files |= {f"figure-{name}{suffix}.{kind}": data for kind, data in drawn.items()}
    return files | {PROVENANCE: _provenance(selection, files, drawn_with_matplotlib=bool(figures))}


def _tables(name: str, output: Output, formats: set[str]) -> dict[str, bytes]:
    files = {}
    if "markdown" in formats:
        files[f"table-{name}.md"] = markdown(output.tables).encode()
    if "csv" in formats:
        rows = [[rounded(value) for value in record.values()] for record in output.records]
        files[f"table-{name}.csv"] = csv_bytes(list(output.records[0]), rows)
    if "latex" in formats:
        files[f"table-{name}.tex"] = latex(output.tables, name).encode()
    return files


def _provenance(
    selection: Selection, files: Mapping[str, bytes], *, drawn_with_matplotlib: bool
) -> bytes:
    spec, ids = selection.spec, selection.evidence.bundle_ids
    keys = [bundle.run.run_key for panel in selection.panels for bundle in panel.bundles]
    settings = spec.file.model_dump(exclude={"claim_scope", "filters", "generator_revision"})
    content = {
        "claim_scope": spec.claims[0] if len(spec.claims) == 1 else spec.claims,
        "filters": {
            name: values[0] if len(values) == 1 else values
            for name, values in sorted(spec.file.filters.items())
        },
        "spec": settings | {key: sorted(set(settings[key])) for key in ("outputs", "formats")},
        "generator_revision": spec.file.generator_revision or _source_digest(),
        "matplotlib": version("matplotlib") if drawn_with_matplotlib else None,
        "bundle_ids": sorted(ids[key] for key in keys),
        "outputs": {name: hash_bytes(data) for name, data in sorted(files.items())},
    }
    return _document("provenance", content)


def _source_digest() -> str:
    """Not git's revision: committing the outputs would change that, and so make them stale."""
    package = Path(imread_benchmark.__file__).parent
    paths = [path for pattern in _GENERATING_SOURCE for path in package.glob(pattern)]
    hashes = {path.relative_to(package).as_posix(): hash_file(path) for path in paths}
    return f"source:{make_id('generator', hashes)}"


def _document(kind: str, content: Mapping[str, object]) -> bytes:
    document = {"schema_version": SCHEMA_VERSION, "kind": KIND_PREFIX + kind, **content}
    return json.dumps(rounded(document), indent=1, allow_nan=False).encode() + b"\n"
