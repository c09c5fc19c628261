"""`dataset check`: choose the decoders and as many lanes as fit, then check every file."""

from collections.abc import Mapping
from pathlib import Path

from imread_benchmark.core.errors import CombinedInputError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import count_text, path_text, plural
from imread_benchmark.datasets.sharded.source import ShardedSource
from imread_benchmark.datasets.source import Source
from imread_benchmark.decoders.registry import (
    REFERENCE,
    Adapter,
    decoder_names,
    environment_of,
    load_adapter,
    load_adapters,
)
from imread_benchmark.environments.environment import capture_environment
from imread_benchmark.environments.interpreter import Interpreter
from imread_benchmark.environments.resources import Resources
from imread_benchmark.measure.audit.audit_cache import try_decoders
from imread_benchmark.measure.audit.decode_check import Defect
from imread_benchmark.pipeline.memory import (
    DECODE_BYTES_PER_PIXEL,
    PLAIN_PROCESS_BYTES,
    TORCH_PROCESS_BYTES,
)
from imread_benchmark.prepare.check import Checked, Checker, Fault
from imread_benchmark.prepare.library_faults import library_faults

_LARGE_IMAGE_PIXELS = 25_000_000
_FILES_PER_LANE = 8
"""For fewer, a lane's imports cost more than it saves."""
_OPEN_FILES_PER_CHILD = 4


def check_dataset(
    parts: Mapping[str | None, Source],
    named: list[str],
    worker_python: Path | None,
    item_seconds: float,
    checked: Checked,
    progress: Progress,
) -> None:
    named = [load_adapter(name).name for name in named]
    for name in filter(environment_of, named):
        raise InputError(f"{name}: a check has one environment", "give it as --worker-python")
    progress.stage("listing the files")
    listings = {key: source.stream() for key, source in parts.items()}
    total = sum(listing.total for listing in listings.values())
    is_estimate = any(listing.is_estimate for listing in listings.values())
    for key, source in parts.items():
        cause = "this folder may not be read, so nothing in it was checked"
        closed = (name for name in source.unreadable_folders if name != "lost+found/")
        checked.faults += [Fault(key, name, None, "unreadable", cause) for name in closed]
    progress.stage("trying each decoder")
    resources, interpreter = Resources.capture(), capture_environment(worker_python).interpreter
    adapters = _working(named, interpreter, resources.cores, checked)
    checked.decoders = [adapter.name for adapter in adapters]
    what = f"{count_text(total, 'file', is_estimate)} with {plural(len(adapters), 'decoder')}"
    progress.stage(f"checking {what}", total)
    files = ((key, parts[key], found) for key in parts for found in listings[key].files)
    checker = Checker(adapters, named, interpreter, item_seconds, checked, progress)
    try:
        checker.run(files, _lanes(adapters, total, resources))
        for key, source in parts.items():
            if isinstance(source, ShardedSource):
                progress.stage("looking for what webdataset or datasets would stop at")
                for place, cause in library_faults(source):
                    fault = Fault(key, path_text(place), None, "malformed", path_text(cause))
                    checked.faults.append(fault)
    finally:  # shards are listed as they are read
        for key, source in parts.items():
            checked.skipped += source.skipped
            for name, error in source.damaged.items():
                checked.faults.append(Fault(key, name, None, "unreadable", error.cause))


def _working(
    named: list[str], interpreter: Interpreter, at_once: int, checked: Checked
) -> list[Adapter]:
    """The reference first. A decoder that was asked for by name must work."""
    adapters, broken = load_adapters(list(dict.fromkeys([REFERENCE, *(named or decoder_names())])))
    checked.unavailable = {name: error.message for name, error in broken.items()}
    refused = []
    for adapter, trial in zip(adapters, try_decoders(adapters, interpreter, at_once), strict=True):
        if isinstance(trial, Defect):
            checked.unavailable[adapter.name] = trial.cause
            if named or adapter.name == REFERENCE:
                refused.append(InputError(f"{adapter.name} {trial.cause}", trial.fix))
    if refused:
        raise CombinedInputError(refused)
    return [adapter for adapter in adapters if adapter.name not in checked.unavailable]


def _lanes(adapters: list[Adapter], file_count: int, resources: Resources) -> int:
    """A lane keeps a process for each decoder, of which one works at a time."""
    memory = 2 * DECODE_BYTES_PER_PIXEL * _LARGE_IMAGE_PIXELS + sum(
        TORCH_PROCESS_BYTES if a.contract.is_heavy else PLAIN_PROCESS_BYTES for a in adapters
    )
    limits = (
        resources.cores,
        file_count // _FILES_PER_LANE,
        resources.job_memory // memory,
        resources.open_files // (_OPEN_FILES_PER_CHILD * (len(adapters) + 3)),
    )
    return max(1, min(limits))
