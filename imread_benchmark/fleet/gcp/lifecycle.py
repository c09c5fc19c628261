"""See an order through: make its VMs, follow them, and pull their bundles."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.core.errors import BenchmarkError, InterruptError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.execution.mirror import CAMPAIGNS, rivalry_text
from imread_benchmark.fleet.fetch import record_failures
from imread_benchmark.fleet.gcp.compute import Compute, ComputeError, named_project
from imread_benchmark.fleet.gcp.follow import Watched, follow
from imread_benchmark.fleet.gcp.launch import LaunchOptions, Prepared, create, prepare, upload
from imread_benchmark.stores.commits import Commits
from imread_benchmark.workflows.pull import pull

_RESUME = "the same command resumes: the bundles in the store are not measured again"


@dataclass
class Launched:
    project: str
    prepared: list[Prepared]
    watched: dict[str, Watched] = field(default_factory=dict)
    """By name, the VMs that were made."""
    errors: dict[str, BenchmarkError] = field(default_factory=dict)
    """By the VM's name, or under `pull`."""
    pulled: int | None = None


def rehearse(order: LaunchOptions, progress: Progress) -> Launched:
    """Make nothing."""
    project = named_project(order.shape.project) or "your-project"
    prepared = prepare(_in_project(order, project), None, progress)
    for each in prepared:
        _tell(each, progress)
        if each.vm.machine.memory is None:
            progress.note(f"warning: only a real launch can check {each.vm.machine.name}'s memory")
    return Launched(project, prepared)


def launch(order: LaunchOptions, download_dir: Path | None, progress: Progress) -> Launched:
    """Without a directory to pull into, the VMs are not followed."""
    compute = Compute(order.shape.project)
    prepared = prepare(_in_project(order, compute.project), compute.describe, progress)
    if download_dir:
        with ArtifactRoot(download_dir).locked():  # better to learn now that it cannot be used
            pass
    upload(prepared)
    launched = Launched(compute.project, prepared)
    try:
        for each in prepared:
            _tell(each, progress)
            try:
                zone = create(each.vm, order.zones, compute, progress)
                launched.watched[each.vm.name] = Watched(each.vm, zone)
            except ComputeError as error:
                launched.errors[each.vm.name] = error
        watched = list(launched.watched.values())
        if watched and download_dir:
            follow(watched, compute, progress)
            launched.pulled = _pull(watched, download_dir, progress, launched.errors)
            verdicts = {each.vm.name: each.verdict for each in watched}
            launched.errors |= {n: BenchmarkError(v, _RESUME) for n, v in verdicts.items() if v}
        elif watched:
            for text in _hints(prepared).split("\n"):
                progress.note(text.strip())
    except KeyboardInterrupt:
        raise InterruptError("interrupted; a VM that was made goes on", _hints(prepared)) from None
    return launched


def _pull(
    watched: list[Watched], directory: Path, progress: Progress, errors: dict[str, BenchmarkError]
) -> int | None:
    store = watched[0].vm.results
    try:
        if not Commits(store).names(CAMPAIGNS):
            return None
        pulled = pull(store, directory, progress)
    except BenchmarkError as error:
        again = shlex.join(["imread-benchmark", "artifacts", "pull", store.uri])
        errors["pull"] = BenchmarkError(error.message, f"later, run {again} --output-root DIR")
        return None
    for each in watched:
        if each.result:
            record_failures(ArtifactRoot(directory), each.result)
    if pulled.rivals:
        progress.note(f"warning: {rivalry_text(len(pulled.rivals))}")
    if pulled.damaged:
        errors["pull"] = BenchmarkError(f"damaged in the store: {pulled.damaged[0]}", _RESUME)
    return pulled.bundle_count


def _in_project(order: LaunchOptions, project: str) -> LaunchOptions:
    return replace(order, shape=replace(order.shape, project=project))


def _tell(prepared: Prepared, progress: Progress) -> None:
    vm, runs = prepared.vm, plural(prepared.launch.run_count, "run")
    progress.note(
        f"{vm.machine.name}: {runs}, roughly {prepared.estimated_hours:.1f} hours if none is done "
        f"yet; the VM is deleted after {vm.max_hours:.1f} hours at the latest"
    )


def _hints(prepared: list[Prepared]) -> str:
    first, program = prepared[0].vm, "imread-benchmark"
    project, store = f"--project {first.shape.project}", shlex.quote(first.results.uri)
    lines = [f"watch: {program} gcp status {project} --results-store {store}"]
    lines += [f"cancel: {program} gcp cancel {each.vm.name} {project}" for each in prepared]
    return "\n  ".join([*lines, f"pull: {program} artifacts pull {store} --output-root DIR"])
