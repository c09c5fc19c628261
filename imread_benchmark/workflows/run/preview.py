"""The first ranking, while the decoders that need torch have yet to be imported."""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from imread_benchmark.analysis.cells import Row
from imread_benchmark.artifacts.attempts import Attempts
from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.core.errors import InputError, InterruptError
from imread_benchmark.decoders.registry import REFERENCE, decoder_names, load_adapters
from imread_benchmark.support.sets import accepted, support_set
from imread_benchmark.workflows.candidates import find_candidates
from imread_benchmark.workflows.job import Job
from imread_benchmark.workflows.run.stages import Stages

_SHARE_OF_ITEMS = 0.2
_FEWEST_ITEMS = 4


def preview(named: list[str], job: Job, stages: Stages) -> list[Row]:
    """One block of the light decoders on a few items. Nothing, if the screen will be as quick.

    Its bundles are not kept: they would stand beside the screen's, and be taken for evidence.
    """
    bench, workload = job.bench, job.sample.workload
    adapters = load_adapters(named or decoder_names())[0]
    heavy = {adapter.name for adapter in adapters if adapter.contract.is_heavy}
    light = sorted({adapter.name for adapter in adapters} - heavy - {REFERENCE})
    is_resumed = bench.audits.is_known(workload, REFERENCE) and not job.fresh
    if is_resumed or not light or not heavy - bench.environment.doubtful:
        return []
    try:
        found = find_candidates(light, bench, workload)
    except InputError:  # a heavy one may read what these cannot; if not, the screen says so
        return []
    # The sample's order is random, so its first items are a fair part of it.
    items = support_set(workload, accepted(found.audits, found.names)).item_ids
    count = max(_FEWEST_ITEMS, math.ceil(_SHARE_OF_ITEMS * len(items)))
    few = support_set(workload, set(items[:count]))
    with TemporaryDirectory() as scratch:
        root = ArtifactRoot(Path(scratch))
        root.pin(root.support_set(few.support_set_id), few)
        aside = Job(replace(bench, root=root, attempts=Attempts(root.path / "attempts")))
        aside.sample = job.sample
        try:
            return aside.measure("preview", stages.preview(found.names, few.support_set_id)).rows
        except InterruptError:  # whose message names the scratch root
            raise InterruptError("interrupted") from None
