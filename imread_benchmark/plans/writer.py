"""Write plan files: from a template, or from a model."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.text import path_text
from imread_benchmark.core.yamlfile import Node, read_yaml
from imread_benchmark.datasets.package import Package
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.reader import PLACEHOLDER, read_plan, texts, validate_plan
from imread_benchmark.plans.schema import DatasetSection, PlanFile, Selection


def pinned_dataset(package: Package, workload_id: str, descriptor: str) -> DatasetSection:
    summary = package.summary(workload_id)
    return DatasetSection(
        descriptor=descriptor,
        package_id=package.descriptor.package_id,
        workload_id=workload_id,
        manifest_id=summary.manifest_id,
        selection=Selection(expected_items=summary.item_count),
    )


def plan_text(file: PlanFile) -> str:
    """With every value written out, so that no later default can change the plan."""
    content = file.model_dump(mode="json", exclude_none=True)
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000)


def write_plan(file: PlanFile, path: Path, package: Package) -> Plan:
    """Write a plan, and read it back."""
    write_atomic(path, plan_text(file).encode())
    return read_plan(path, package.path)


def check_replaceable(file: PlanFile, path: Path, package: Package) -> None:
    """Bundles may rest on a plan with another ID, and any other file is the user's."""
    if not path.exists():
        return
    with TemporaryDirectory() as scratch:
        new_id = write_plan(file, Path(scratch, path.name), package).identity.plan_id
    with suppress(InputError):
        if read_plan(path, package.path).identity.plan_id == new_id:
            return
    message = f"{path}: exists, is not this plan, and would be replaced"
    raise InputError(message, "give another --output-dir, or --overwrite")


def instantiate(
    template: Path,
    package: Package,
    workload_ids: list[str],
    output_dir: Path,
    *,
    overwrite: bool = False,
) -> list[Plan]:
    """One plan for each workload. Nothing is written unless all are valid."""
    filled = {
        output_dir / f"{workload_id}.yaml": _fill(template, package, workload_id)
        for workload_id in workload_ids or sorted(package.descriptor.workloads)
    }
    for path, file in filled.items():
        if path.exists() and path.samefile(template):
            raise InputError(f"{path}: would replace the template", "give another --output-dir")
        if not overwrite:
            check_replaceable(file, path, package)
    return [write_plan(file, path, package) for path, file in filled.items()]


def _fill(template: Path, package: Package, workload_id: str) -> PlanFile:
    dataset = pinned_dataset(package, workload_id, path_text(package.path.absolute()))
    values = {
        "PACKAGE_ID": dataset.package_id,
        "WORKLOAD_ID": dataset.workload_id,
        "MANIFEST_ID": dataset.manifest_id,
        "ITEM_COUNT": dataset.selection.expected_items,
    }
    file = read_yaml(template)
    for node in texts(file.root):
        node.value = PLACEHOLDER.sub(lambda found: str(values[found[0]]), str(node.value))
    if isinstance(file.root.value, dict):
        section = file.root.value.setdefault("dataset", Node(None, file.root.line))
        section.value = section.value or {}
        if isinstance(section.value, dict):
            section.value.setdefault("workload_id", Node(workload_id, section.line))
    plan = validate_plan(file, package)
    if plan.dataset.workload_id != workload_id:
        message = f"the template is fixed to the workload '{plan.dataset.workload_id}'"
        raise file.error(file.line_of("dataset", "workload_id"), message, "write WORKLOAD_ID")
    repeats = {"logical_repeat_factor": plan.dataset.logical_repeat_factor}
    return plan.file.model_copy(update={"dataset": dataset.model_copy(update=repeats)})
