"""`gcp launch`: make the VMs, follow them, and pull their bundles."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from imread_benchmark.core.errors import BenchmarkError, InterruptError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.fleet.gcp.compute import Compute, ComputeError, named_project
from imread_benchmark.fleet.gcp.follow import Watched, follow
from imread_benchmark.fleet.gcp.launch import create, prepare, upload
from imread_benchmark.fleet.gcp.request import LaunchOptions, Vm
from imread_benchmark.measure.mirror import CAMPAIGNS, rivalry_text
from imread_benchmark.measure.pull import pull
from imread_benchmark.stores.commits import Commits

_RESUME = "the same command resumes: the bundles in the store are not measured again"


@dataclass
class Launched:
    vms: list[Vm]
    watched: dict[str, Watched] = field(default_factory=dict)
    """By name, the VMs that were made."""
    errors: dict[str, BenchmarkError] = field(default_factory=dict)
    """By the VM's name, or under `pull`."""
    pulled: int | None = None


def dry_run(options: LaunchOptions, progress: Progress) -> list[Vm]:
    """Make nothing."""
    project = named_project(options.project) or "your-project"
    vms = prepare(replace(options, project=project), None, progress)
    for vm in vms:
        _tell(vm, progress)
        if vm.machine.memory is None:
            progress.note(f"warning: only a real launch can check {vm.machine.name}'s memory")
    return vms


def launch(options: LaunchOptions, download_dir: Path | None, progress: Progress) -> Launched:
    """Without a directory to pull into, the VMs are not followed."""
    compute = Compute(options.project)
    vms = prepare(replace(options, project=compute.project), compute.describe, progress)
    if download_dir:
        with ArtifactRoot(download_dir).locked():  # better to learn now that it cannot be used
            pass
    upload(vms)
    launched = Launched(vms)
    try:
        for vm in vms:
            _tell(vm, progress)
            try:
                zone = create(vm, compute, progress)
                launched.watched[vm.name] = Watched(vm, zone)
            except ComputeError as error:
                launched.errors[vm.name] = error
        watched = list(launched.watched.values())
        if watched and download_dir:
            follow(watched, compute, progress)
            launched.pulled = _pull(watched, download_dir, progress, launched.errors)
            verdicts = {name: made.verdict for name, made in launched.watched.items()}
            launched.errors |= {n: BenchmarkError(v, _RESUME) for n, v in verdicts.items() if v}
        elif watched:
            for text in _hints(vms).split("\n"):
                progress.note(text.strip())
    except KeyboardInterrupt:
        raise InterruptError("interrupted; a VM that was made goes on", _hints(vms)) from None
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
    for made in watched:
        if made.result:
            made.result.record_failures(ArtifactRoot(directory))
    if pulled.rivals:
        progress.note(f"warning: {rivalry_text(len(pulled.rivals))}")
    if pulled.damaged:
        errors["pull"] = BenchmarkError(f"damaged in the store: {pulled.damaged[0]}", _RESUME)
    return pulled.bundle_count


def _tell(vm: Vm, progress: Progress) -> None:
    runs = plural(vm.launch.run_count, "run")
    progress.note(
        f"{vm.machine.name}: {runs}, roughly {vm.estimated_hours:.1f} hours if none is done "
        f"yet; the VM is deleted after {vm.max_hours:.1f} hours at the latest"
    )


def _hints(vms: list[Vm]) -> str:
    first, program = vms[0], "imread-benchmark"
    project, store = f"--project {first.options.project}", shlex.quote(first.results.uri)
    lines = [f"watch: {program} gcp status {project} --results-store {store}"]
    lines += [f"cancel: {program} gcp cancel {vm.name} {project}" for vm in vms]
    return "\n  ".join([*lines, f"pull: {program} artifacts pull {store} --output-root DIR"])
