"""Divide a block into the groups of runs that take turns together."""

from collections.abc import Hashable

from imread_benchmark.evidence.campaign import PlannedRun
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.measure.preflight import Preflight

_COORDINATOR_FILES = 32
_FILES_PER_CHILD = 5


def turn_groups(
    block: list[PlannedRun], preflight: Preflight, available_memory: int
) -> list[list[PlannedRun]]:
    """As few groups as fit, keeping the decoders of one setting together wherever that fits.

    Runs of different protocols or support sets are never compared, and never share a group.
    Nor do a cold run and a warm one: the pages that the warm one has mapped cannot be dropped.
    A run that uses a GPU is alone, since we cannot tell how many fit in the GPU's memory.
    """
    resources = preflight.resources
    memory = min(preflight.memory_budget, available_memory)

    def fits(runs: list[PlannedRun]) -> bool:
        needs = [preflight.footprint(run.config) for run in runs]
        shared = sum(need.shared_memory for need in needs)
        return (
            not any(run.config.gpu for run in runs)
            and sum(need.memory for need in needs) <= memory
            and (resources.shared_memory is None or shared <= resources.shared_memory)
            and _COORDINATOR_FILES + _FILES_PER_CHILD * len(runs) <= resources.open_files
        )

    groups = []
    for comparable in group_by(block, _comparison_key).values():
        current: list[PlannedRun] = []
        for alike in group_by(comparable, lambda run: run.config.settings_key).values():
            for part in [alike] if fits(alike) else [[run] for run in alike]:
                if current and not fits(current + part):
                    groups.append(current)
                    current = []
                current = current + part
        groups.append(current)
    return groups


def _comparison_key(run: PlannedRun) -> Hashable:
    source = run.config.on_disk
    return run.config.protocol_id, run.support_set_id, source and source.is_cold
