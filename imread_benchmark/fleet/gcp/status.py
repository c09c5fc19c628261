"""Our VMs with their progress, and the end of one."""

from contextlib import suppress
from dataclasses import dataclass

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.fleet.gcp.compute import Compute, Instance
from imread_benchmark.fleet.gcp.follow import LOST
from imread_benchmark.fleet.gcp.records import CANCELLED, LaunchFolder, launch_names
from imread_benchmark.stores.uri import open_store


@dataclass(frozen=True)
class State:
    name: str
    instance: Instance | None
    results_store: str | None
    ending: str | None
    progress: str


def states(compute: Compute, results_store: str | None) -> list[State]:
    """With a store, its launches whose VM is gone too."""
    found = {vm.name: _state(vm.name, vm, vm.results_store) for vm in compute.ours()}
    for name in launch_names(open_store(results_store, must_exist=True)) if results_store else ():
        found[name] = found.get(name) or _state(name, None, results_store)
    return [found[name] for name in sorted(found)]


def _state(name: str, instance: Instance | None, uri: str | None) -> State:
    try:
        folder = LaunchFolder(open_store(uri or ""), name)
        ending, keys = folder.look()
        result = folder.result(ending) if ending else None
        last = folder.progress(keys[-1]) if keys else None
    except BenchmarkError as error:  # a VM that bills must be listed, whatever its store does
        return State(name, instance, uri, None, f"unknown: {error.message}")
    if result:
        failed = len(result.failures)
        text = f"{result.completed} runs, {result.skipped} done before, {failed} failed"
    elif last:
        text = f"{last.stage} ({last.done} of {last.total})" if last.total else last.stage
    else:
        text = "starting" if instance and not ending else "never began"
    return State(name, instance, uri, ending or (None if instance else LOST), text)


def cancel(compute: Compute, name: str) -> Instance:
    instance = next((vm for vm in compute.ours() if vm.name == name), None)
    if instance is None:
        message = f"{compute.project} has no VM {name} that imread-benchmark labelled"
        raise InputError(message, "`imread-benchmark gcp status` lists them")
    with suppress(BenchmarkError):  # this only tells a follower why; the VM must go in any case
        folder = LaunchFolder(open_store(instance.results_store or ""), name)
        if folder.look()[0] is None:
            folder.store.put(folder.key(CANCELLED), b"")
    compute.delete(instance.zone, name)
    return instance
