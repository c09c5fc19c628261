"""The public Python API for evidence: load validated runs, get tidy rows, compare."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.bundle import Bundle
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.claims import claim_of
from imread_benchmark.evidence.panels import Panel, load_panels
from imread_benchmark.evidence.reader import check_whole, load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.statistics import MARGIN_PERCENT

__all__ = ["BenchmarkError", "Comparison", "Run", "compare", "load_runs", "tidy_rows"]


@dataclass(frozen=True, kw_only=True)
class Run:
    """One validated run: one fresh process, one value. Only `load_runs` makes these."""

    experiment_name: str
    workload_id: str
    machine_type: str
    cpu: str
    protocol: str
    claim: str | None
    decoder: str
    threads: int | None
    """None is the library's default."""
    workers: int | None
    """None in a protocol without a DataLoader."""
    settings: dict[str, bool | int | str] = field(hash=False)
    block: int
    planned_blocks: int
    dropped: bool = False
    """Its configuration was a clear loser at a look, and so has fewer blocks than were planned."""
    lengthened: bool
    item_count: int
    images_per_second: float
    cpu_seconds_per_image: float | None
    page_faults_per_image: float | None
    peak_memory_bytes: int
    run_key: str
    bundle_id: str
    campaign_id: str
    plan_id: str
    config_id: str
    package_id: str
    support_set_id: str
    environment_id: str
    platform_id: str
    _bundle: Bundle = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    ratio: float
    """The candidate's rate over the baseline's."""
    interval: tuple[float, float] | None
    """95%. None, like the verdict, from a single block."""
    verdict: str | None
    """`faster`, `slower`, `equivalent` or `inconclusive`."""
    paired: bool
    blocks: int
    """The pairs; or if unpaired, the runs of the smaller side."""
    lengthened: bool
    """Whether a campaign got more blocks after it began, which makes a verdict too sure."""


def load_runs(artifact_root: str | os.PathLike[str], *, allow_missing: bool = False) -> list[Run]:
    """Every run of a root. An invalid bundle raises, and so does a missing run unless allowed."""
    evidence = load_root(ArtifactRoot(Path(artifact_root).expanduser()))
    check_whole(evidence)
    panels = load_panels(evidence)
    if (missing := sum(len(panel.missing_runs) for panel in panels)) and not allow_missing:
        message = f"{evidence.root.path}: {plural(missing, 'planned run')} without a bundle"
        raise BenchmarkError(message, "finish the campaign, or pass allow_missing=True")
    ids = evidence.bundle_ids
    runs = [_run(p, bundle, ids[bundle.run.run_key]) for p in panels for bundle in p.bundles]
    if not runs:
        raise BenchmarkError(f"{evidence.root.path}: holds no bundle", "give the folder with runs/")
    return runs


def tidy_rows(runs: Iterable[Run]) -> list[dict[str, object]]:
    """A flat row for each run, all with the same keys, as pandas or `csv` takes them."""
    runs = list(runs)
    names = [item.name for item in fields(Run) if item.name not in ("settings", "_bundle")]
    settings = sorted({key for run in runs for key in run.settings} - set(names))
    return [
        {name: getattr(run, name) for name in names} | {k: run.settings.get(k) for k in settings}
        for run in runs
    ]


def compare(
    candidate: Iterable[Run], baseline: Iterable[Run], *, margin_percent: float = MARGIN_PERCENT
) -> Comparison:
    """Each side is the runs of one configuration in one campaign. Anything else raises.

    Within a campaign the blocks are paired. Between two, the comparison is Welch's, and includes
    whatever else changed between them.
    """
    if not 0 <= margin_percent < 100:
        raise BenchmarkError(f"margin_percent is {margin_percent}", "give 0 or more, under 100")
    (new, first), (old, second) = _cell(candidate, "candidate"), _cell(baseline, "baseline")
    for name in ("protocol", "platform_id", "support_set_id"):
        if getattr(first, name) != getattr(second, name):
            message = f"not comparable: the two sides differ in {name}"
            raise BenchmarkError(message, "compare runs that did the same work on like machines")
    together = first.campaign_id == second.campaign_id
    if together and first.config_id == second.config_id:
        raise BenchmarkError("both sides are the same configuration of one campaign")
    ratio = (together and new.ratio_to(old)) or new.unpaired_ratio_to(old)
    fewest = min(len(new.blocks), len(old.blocks))
    return Comparison(
        ratio=ratio.value,
        interval=ratio.interval,
        verdict=ratio.verdict(margin_percent),
        paired=ratio.paired,
        blocks=len(new.pairs(old)) if ratio.paired else fewest,
        lengthened=first.lengthened or second.lengthened,
    )


def _cell(side: Iterable[Run], name: str) -> tuple[Cell, Run]:
    if not (runs := list(side)):
        raise BenchmarkError(f"the {name} has no runs")
    plain_keys = ("protocol", "decoder", "threads", "workers", "workload_id", "platform_id")
    for key in (*plain_keys, "config_id", "campaign_id"):
        if len(values := {str(getattr(run, key)) for run in runs}) > 1:
            message = f"the {name} pools unlike runs: their {key} is {', '.join(sorted(values))}"
            raise BenchmarkError(message, "narrow it to one configuration of one campaign")
    blocks = {run.block: run._bundle for run in sorted(runs, key=lambda run: run.block)}
    return Cell(runs[0]._bundle.run.config, runs[0].support_set_id, blocks), runs[0]


def _run(panel: Panel, bundle: Bundle, bundle_id: str) -> Run:
    run, config, summary, record = bundle.run, bundle.run.config, bundle.summary, panel.record
    return Run(
        experiment_name=record.experiment_name,
        workload_id=panel.workload_id,
        machine_type=run.platform.machine_type,
        cpu=run.platform.cpu,
        protocol=config.protocol_id,
        claim=claim_of(config.protocol_id),
        decoder=config.decoder,
        threads=config.threads,
        workers=config.workers,
        settings=dict(config.settings),
        block=run.block,
        planned_blocks=record.repetitions,
        dropped=any(cell.is_dropped and cell.config == config for cell in panel.cells),
        lengthened=panel.lengthened,
        item_count=run.item_count,
        images_per_second=summary.images_per_second,
        cpu_seconds_per_image=summary.cpu_seconds_per_image,
        page_faults_per_image=summary.page_faults_per_image,
        peak_memory_bytes=summary.peak_memory_bytes,
        run_key=run.run_key,
        bundle_id=bundle_id,
        campaign_id=record.campaign_id,
        plan_id=record.plan_id,
        config_id=config.config_id,
        package_id=record.dataset.package_id,
        support_set_id=run.support_set_id,
        environment_id=run.environment.environment_id,
        platform_id=record.platform_id,
        _bundle=bundle,
    )
