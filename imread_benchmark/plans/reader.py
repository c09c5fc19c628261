"""Read a plan file and check that it matches its package."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.text import path_text
from imread_benchmark.core.typed import validate_section
from imread_benchmark.core.yamlfile import Node, YamlFile, read_yaml
from imread_benchmark.datasets.package import Package
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.matrix import read_matrix
from imread_benchmark.plans.plan import DatasetIdentity, Plan
from imread_benchmark.plans.schema import DatasetSection, PlanFile
from imread_benchmark.plans.unused import unused

MAXIMUM_RUNS = 100_000
PLACEHOLDER = re.compile("PACKAGE_ID|WORKLOAD_ID|MANIFEST_ID|ITEM_COUNT")


def read_plan(path: Path, package_descriptor: Path | None = None) -> Plan:
    file = read_yaml(path)
    package = Package.open(package_descriptor) if package_descriptor else None
    overridden = file.root.child("dataset") if package else None
    if overridden and isinstance(overridden.value, dict):
        overridden.value.pop("descriptor", None)
    for node in texts(file.root):
        if found := PLACEHOLDER.search(str(node.value)):
            fix = "this is a template: fill it with `imread-benchmark plan instantiate`"
            file.note(node.line, f"unfilled placeholder {found[0]}", fix)
            node.value = "0" * 64 if found[0].endswith("ID") else "1"  # one message is enough
    return validate_plan(file, package)


def texts(node: Node) -> Iterator[Node]:
    if isinstance(node.value, str):
        yield node
    elif node.value:
        for child in node.value.values() if isinstance(node.value, dict) else node.value:
            yield from texts(child)


def validate_plan(file: YamlFile, package: Package | None) -> Plan:
    """Report every mistake at once. Without `package`, the plan's own descriptor is opened."""
    content = file.root.plain()
    if not isinstance(content, dict):
        fix = "a plan holds 'key: value' lines; start from examples/smoke.template.yaml"
        raise file.error(file.root.line, "not a plan" if content else "empty", fix)
    typed = validate_section(PlanFile, content | {"matrix": read_matrix(file)}, file)
    file.raise_mistakes()
    assert typed is not None
    pythons = _environments(file, typed)
    file.raise_mistakes()
    try:
        matrix = tuple(map(typed.measurement.versioned, configurations(typed.matrix)))
    except InputError as error:
        raise file.error(file.line_of("matrix"), error.message, error.fix) from error
    warnings = unused(file, typed, matrix)
    if not matrix:
        raise InputError("\n".join(warnings), "so the plan has no run")
    typed = typed.model_copy(update={"environments": pythons})
    if len(matrix) * typed.repetitions > MAXIMUM_RUNS:
        message = f"over the limit of {MAXIMUM_RUNS:,} runs"
        raise file.error(file.line_of("repetitions"), message, "split the plan")
    pairings = {(c.on_disk.lr_workload, c.on_disk.scale) for c in matrix if c.on_disk}
    if len(pairings) > 1:
        message = "the protocols differ in `paired`, so they would not read the same images"
        raise file.error(file.line_of("matrix", "protocols"), message, "give each its own plan")
    package = package or _open_package(file, typed.dataset)
    plan = Plan(file.path, typed, package, _match(file, typed.dataset, package), matrix, warnings)
    for lr, _ in pairings:
        if lr is not None:
            _check_workload(file, ("matrix", "protocols"), "lr_workload", lr, package)
    return plan


def _environments(file: YamlFile, typed: PlanFile) -> dict[str, str] | None:
    """Those that a decoder names. A path is made absolute, so that the plan can be copied."""
    given, found = dict[str, str](), {}
    for key, python in (typed.environments or {}).items():
        if given.setdefault(key.strip().lower(), python) != python:
            file.note(file.line_of("environments", key), f"duplicate key '{key}'", "keep one")
    for decoder in typed.matrix.decoders:
        if not (name := load_adapter(decoder).environment):
            continue
        if not given.get(name):
            fix = f"add 'environments: {{{name}: PYTHON}}' to the plan"
            file.note(file.line_of("matrix", "decoders"), f"{decoder} has no Python", fix)
            continue
        path = (file.path.parent / os.path.expanduser(given[name])).absolute()
        found[name] = path_text(path) if "/" in given[name] or path.exists() else given[name]
    return found or None


def _open_package(file: YamlFile, dataset: DatasetSection) -> Package:
    line = file.line_of("dataset", "descriptor")
    if not dataset.descriptor:
        raise file.error(line, "no dataset.descriptor", "add it, or give --package-descriptor")
    try:
        return Package.open(file.path.parent / os.path.expanduser(dataset.descriptor))
    except InputError as error:
        raise file.error(line, error.message, error.fix) from error


def _check_workload(
    file: YamlFile, where: tuple[str, ...], key: str, name: str, package: Package
) -> None:
    if name not in (workloads := package.descriptor.workloads):
        message = f"{key} '{name}' is not a workload of {package.path}"
        raise file.error(file.line_of(*where), message, suggest(name, workloads))


def _match(file: YamlFile, dataset: DatasetSection, package: Package) -> DatasetIdentity:
    workloads = package.descriptor.workloads
    workload_id = dataset.workload_id or (next(iter(workloads)) if len(workloads) == 1 else "")
    _check_workload(file, ("dataset", "workload_id"), "dataset.workload_id", workload_id, package)
    summary = workloads[workload_id]
    for where, stated, actual in (
        (("package_id",), dataset.package_id, package.descriptor.package_id),
        (("manifest_id",), dataset.manifest_id, summary.manifest_id),
        (("selection", "expected_items"), dataset.selection.expected_items, summary.item_count),
    ):
        if stated not in (None, actual):
            file.note(
                file.line_of("dataset", *where),
                f"{where[-1]} is {stated}, but {package.path} has {actual}",
                "give the package that the plan was made for, or instantiate the plan again",
            )
    file.raise_mistakes()
    return DatasetIdentity(
        package_id=package.descriptor.package_id,
        workload_id=workload_id,
        manifest_id=summary.manifest_id,
        logical_repeat_factor=dataset.logical_repeat_factor,
    )
