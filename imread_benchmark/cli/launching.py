"""What `gcp launch` does with an order, and what it prints."""

import shlex
from dataclasses import replace
from pathlib import Path

from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.cli.progress import ConsoleProgress
from imread_benchmark.cli.shared import print_json
from imread_benchmark.core.errors import BenchmarkError, InterruptError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.execution.mirror import CAMPAIGNS, rivalry_text
from imread_benchmark.fleet.gathering import record_failures
from imread_benchmark.fleet.gcp.compute import Compute, ComputeError, named_project
from imread_benchmark.fleet.gcp.follow import Watched, follow
from imread_benchmark.fleet.gcp.launch import Order, Prepared, create, prepare, upload
from imread_benchmark.fleet.gcp.machines import DEFAULT_ZONE
from imread_benchmark.report.records import Json
from imread_benchmark.stores.commits import Commits
from imread_benchmark.workflows.pull import pull

_RESUME = "the same command resumes: the bundles in the store are not measured again"


def show(order: Order) -> None:
    project = named_project(order.shape.project) or "your-project"
    with ConsoleProgress() as progress:
        prepared = prepare(_in_project(order, project), None, progress)
        for each in prepared:
            _tell(each, progress)
            if each.vm.machine.memory is None:
                progress.note(
                    f"warning: only a real launch can check {each.vm.machine.name}'s memory"
                )
    zone = (order.zones or [DEFAULT_ZONE])[0]
    launches = [
        _record(each)
        | {"request": {"project": project, "zone": zone, "instance": each.vm.instance(zone)}}
        for each in prepared
    ]
    print_json({"dry_run": True, "launches": launches})


def launch(order: Order, download_dir: Path | None) -> None:
    """Without a directory to pull into, the VMs are not followed."""
    compute = Compute(order.shape.project)
    watched, errors, pulled = dict[str, Watched](), dict[str, BenchmarkError](), None
    with ConsoleProgress() as progress:
        prepared = prepare(_in_project(order, compute.project), compute.describe, progress)
        if download_dir:
            with ArtifactRoot(download_dir).locked():  # better to learn now that it cannot be used
                pass
        upload(prepared)
        try:
            for each in prepared:
                _tell(each, progress)
                try:
                    watched[each.vm.name] = Watched(
                        each.vm, create(each.vm, order.zones, compute, progress)
                    )
                except ComputeError as error:
                    errors[each.vm.name] = error
            if watched and download_dir:
                follow(list(watched.values()), compute, progress)
                pulled = _pull(list(watched.values()), download_dir, progress, errors)
            elif watched:
                for text in _hints(prepared).split("\n"):
                    progress.note(text.strip())
        except KeyboardInterrupt:
            raise InterruptError(
                "interrupted; a VM that was made goes on", _hints(prepared)
            ) from None
    for name, each_watched in watched.items():
        if download_dir and (verdict := each_watched.verdict):
            errors[name] = BenchmarkError(verdict, _RESUME)
    print_json(
        {
            "dry_run": False,
            "project": compute.project,
            "complete": bool(download_dir) and not errors,
            "artifact_root": None if pulled is None else download_dir,
            "bundle_count": pulled,
            "launches": [
                _record(each) | _outcome(watched.get(each.vm.name), errors.get(each.vm.name))
                for each in prepared
            ],
        }
    )
    if errors:
        raise BenchmarkError("\nerror: ".join(map(str, errors.values())))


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


def _in_project(order: Order, project: str) -> Order:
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


def _record(prepared: Prepared) -> Json:
    vm = prepared.vm
    return {
        "name": vm.name,
        "machine_type": vm.machine.name,
        "run_count": prepared.launch.run_count,
        "estimated_hours": round(prepared.estimated_hours, 2),
        "max_hours": round(vm.max_hours, 2),
        "source_sha256": vm.snapshot.sha256,
        "folder": vm.results.where(vm.folder.key("")),
    }


def _outcome(watched: Watched | None, error: BenchmarkError | None) -> Json:
    unmade = "NOT_MADE" if isinstance(error, ComputeError) and error.is_refusal else "UNKNOWN"
    result = watched and watched.result
    return {
        "zone": watched and watched.zone,
        "outcome": (watched.ending or "RUNNING") if watched else unmade,
        "run_counts": result
        and {
            "completed": result.completed,
            "skipped": result.skipped,
            "failed": len(result.failures),
        },
    }
