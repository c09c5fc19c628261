"""What `gcp launch` prints."""

from pathlib import Path

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.fleet.gcp import lifecycle
from imread_benchmark.fleet.gcp.compute import ComputeError
from imread_benchmark.fleet.gcp.follow import Watched
from imread_benchmark.fleet.gcp.machines import DEFAULT_ZONE
from imread_benchmark.fleet.gcp.request import LaunchOptions, Vm
from imread_benchmark.jobs.arguments import print_json
from imread_benchmark.jobs.progress import ConsoleProgress
from imread_benchmark.report.records import Json


def show(options: LaunchOptions) -> None:
    with ConsoleProgress() as progress:
        vms = lifecycle.dry_run(options, progress)
    zone = (options.zones or [DEFAULT_ZONE])[0]
    place = {"project": vms[0].options.project, "zone": zone}
    launches = [_record(vm) | {"request": place | {"instance": vm.instance(zone)}} for vm in vms]
    print_json({"dry_run": True, "launches": launches})


def launch(options: LaunchOptions, download_dir: Path | None) -> None:
    with ConsoleProgress() as progress:
        launched = lifecycle.launch(options, download_dir, progress)
    watched, errors = launched.watched, launched.errors
    print_json(
        {
            "dry_run": False,
            "project": launched.vms[0].options.project,
            "complete": bool(download_dir) and not errors,
            "artifact_root": None if launched.pulled is None else download_dir,
            "bundle_count": launched.pulled,
            "launches": [
                _record(vm) | _outcome(watched.get(vm.name), errors.get(vm.name))
                for vm in launched.vms
            ],
        }
    )
    if errors:
        raise BenchmarkError("\nerror: ".join(map(str, errors.values())))


def _record(vm: Vm) -> Json:
    return {
        "name": vm.name,
        "machine_type": vm.machine.name,
        "run_count": vm.launch.run_count,
        "estimated_hours": round(vm.estimated_hours, 2),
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
