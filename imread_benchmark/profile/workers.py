"""Which worker counts are worth measuring, and which of them to advise."""

import math
from collections.abc import Iterable, Mapping

from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.selection import near_best
from imread_benchmark.profile.note import ScriptProfile

_HEADROOM, _NEXT_TRY, _MOST_WORKERS = 1.1, 1.5, 64
_WORKER_BYTES = 100 * 2**20
_BATCHES_A_WORKER = 3
"""Two are prefetched, and one is being made."""


def most_that_fit(profile: ScriptProfile, resources: Resources) -> int:
    """In one rank's share of the memory and of /dev/shm, at the script's own batch size."""
    batches = _BATCHES_A_WORKER * profile.batch_bytes or 1
    private = _WORKER_BYTES + profile.copied_bytes + profile.batch_bytes
    fitting = resources.job_memory // (batches + private)
    if resources.shared_memory is not None:
        fitting = min(fitting, resources.shared_memory // batches)
    return fitting // profile.ranks


def counts_to_try(
    profile: ScriptProfile, rate: float, cpu_seconds: float, resources: Resources
) -> list[int]:
    """The script's own workers load `rate` samples a second, with `cpu_seconds` for each."""
    seconds = max(profile.workers, 1) / rate
    # Workers that wait for a disk leave their cores to others.
    busy_share = min(cpu_seconds / seconds, 1) if profile.waiting_share > 0.1 else 1
    useful = round(resources.cores / profile.ranks / max(busy_share, 0.01))
    most = min(useful, most_that_fit(profile, resources), _MOST_WORKERS)
    needed = max(math.ceil(min(_HEADROOM * profile.wanted_rate * seconds, most)), 2)
    counts = {min(count, most) for count in (needed, math.ceil(_NEXT_TRY * needed))}
    return sorted(counts - {0, profile.workers})


def fewest_workers(profile: ScriptProfile, cells: Mapping[int, Cell]) -> int:
    """That feed the step, or else that cannot be told from the fastest."""
    feeding = [c for c in cells.values() if c.images_per_second >= profile.wanted_rate]
    good: Iterable[Cell] = feeding or near_best(list(cells.values()))
    return min((cell.config.workers or 0 for cell in good), default=profile.workers)
