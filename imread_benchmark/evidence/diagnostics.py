"""What a reader of a campaign's numbers should be warned of, and what to do about each."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.bundle import Bundle
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.documents import Disturbance, Provenance

# Shorter than this, the kernel's 10 ms ticks are too coarse to show a disturbance.
_SHORTEST_DISTURBANCE_SECONDS = 0.1
_OTHER_LOAD_CORES = 0.25
_LOST_SHARE = 0.05
_SYSTEM_SHARE = 0.15
_PAGE_FAULTS = 50
_WIDE_INTERVAL = 1.15


def diagnose(campaign: CampaignRecord, rows: list[Row]) -> list[Advice]:
    bundles = [bundle for row in rows for bundle in row.cell.blocks.values()]
    return [
        *_design(campaign, rows),
        *_disturbances(bundles),
        *_costs(rows),
        *_cold(rows),
        *_noise([row for row in rows if not row.cell.is_dropped]),
    ]


def _protocols(rows: list[Row]) -> str:
    return " and ".join(sorted({row.cell.config.protocol_id for row in rows}))


def _subject(row: Row) -> str:
    config = row.cell.config
    return (config.pipeline and config.pipeline.name) or config.decoder


def _latecomers(rows: list[Row]) -> list[Row]:
    """The rows of which several runs began only after their host had gone on to another block.

    One such run widens an interval. Several share one offset, which no interval can show.
    """
    runs = [bundle.run for row in rows for bundle in row.cell.blocks.values()]
    began: dict[tuple[str, int], str] = {}
    starts: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.started_at, run.block)):
        began.setdefault((run.platform.host, run.block), run.started_at)
        starts[run.platform.host].append((run.started_at, run.block))

    def is_late(run: Provenance) -> bool:
        order, first = starts[run.platform.host], began[run.platform.host, run.block]
        between = order[
            bisect_left(order, (first, math.inf)) : bisect_left(order, (run.started_at,))
        ]
        return any(block != run.block for _, block in between)

    return [row for row in rows if sum(is_late(b.run) for b in row.cell.blocks.values()) > 1]


def _design(campaign: CampaignRecord, rows: list[Row]) -> Iterator[Advice]:
    blocks = rows[0].planned_blocks if rows else campaign.repetitions
    if blocks < campaign.repetitions:
        yield Advice(
            "shortened",
            f"These are the first {blocks} of a campaign of {campaign.repetitions} blocks. If its "
            "results led to stopping here, its verdicts are surer than they should be.",
            "Finish the campaign, or measure afresh.",
        )
    if blocks == 1:
        message = "One block gives no interval and no verdict: nothing can be told apart."
        yield Advice("one-block", message, "Measure five blocks or more.")
    if campaign.was_lengthened and campaign.first_repetitions < blocks:
        yield Advice(
            "lengthened",
            f"The campaign was lengthened from {campaign.first_repetitions} to {blocks} blocks. "
            "If its results led to that, its verdicts are surer than they should be.",
            "For a verdict to rely on, measure afresh with the number of blocks fixed.",
        )
    if any(row.ratio and not row.ratio.paired for row in rows):
        yield Advice(
            "unpaired",
            "Some ratios are unpaired (Welch's t): their blocks were split across hosts, or are "
            "missing. They are noisier, and include any difference between the hosts.",
            "Finish a campaign on the host that began it.",
        )
    if late := _latecomers(rows):
        yield Advice(
            "measured-apart",
            f"Runs of {', '.join(dict.fromkeys(map(_subject, late)))} were measured later, apart "
            "from their blocks. Whatever changed on the machine meanwhile is in their ratios, and "
            "not in their intervals.",
            "For a verdict to rely on, measure afresh.",
        )
    missed = (row.baseline and row.ratio and row.cell.missed_turns(row.baseline) for row in rows)
    if campaign.measurement.schedule != "sequential" and any(missed):
        yield Advice(
            "no-turns",
            f"In {_protocols(rows)}, some runs did not take turns with the baseline's: memory was "
            "short, a process would not idle or used a GPU, or a block was resumed. Such pairs are "
            "noisier.",
            "If the intervals are too wide, measure afresh with more memory free.",
        )
    if any(row.baseline and not row.is_baseline and not row.ratio for row in rows):
        yield Advice(
            "other-support-set",
            "Some decoders were measured on other files than Pillow, so they have no ratio.",
            "Use support_policy: common to compare them.",
        )


def _disturbances(bundles: list[Bundle]) -> Iterator[Advice]:
    protocols = " and ".join(sorted({bundle.run.config.protocol_id for bundle in bundles}))
    runs = plural(len(bundles), f"{protocols} run")

    def worst(lost: Callable[[Bundle], float | None], limit: float) -> tuple[str, float] | None:
        shares = [
            seconds / bundle.runtime.disturbance.seconds
            for bundle in bundles
            if (seconds := lost(bundle) or 0) > _SHORTEST_DISTURBANCE_SECONDS
        ]
        over = [share for share in shares if share > limit]
        return (f"{len(over)} of {runs}", max(over)) if over else None

    if found := worst(lambda b: b.runtime.disturbance.other_cpu_seconds, _OTHER_LOAD_CORES):
        yield Advice(
            "other-load",
            f"Other programs used up to {found[1]:.1f} cores while {found[0]} were timed.",
            "Stop them, and any other campaign, then measure afresh. Load lowers every rate, and "
            "most of all those with many workers.",
        )
    if found := worst(lambda b: b.runtime.disturbance.steal_seconds, _LOST_SHARE):
        yield Advice(
            "steal",
            f"The hypervisor took up to {found[1]:.2f} cores while {found[0]} were timed.",
            "Trust the ratios more than the rates, or use a machine with dedicated cores.",
        )
    if found := worst(lambda b: b.runtime.disturbance.throttled_seconds, _LOST_SHARE):
        yield Advice(
            "throttled",
            f"The CPU quota throttled {found[0]}.",
            "That is right if training has the same quota. If not, raise it and measure afresh.",
        )
    if found := worst(lambda b: b.runtime.waiting_cpu_seconds, _LOST_SHARE):
        yield Advice(
            "waiting-cpu",
            f"In {found[0]} the process used up to {found[1]:.2f} cores between its turns.",
            "Set OMP_WAIT_POLICY=passive, or use schedule: sequential.",
        )
    if swapped := sum(bundle.runtime.disturbance.swapped_bytes > 2**20 for bundle in bundles):
        message = f"The machine swapped while {plural(swapped, 'run')} were timed."
        yield Advice("swap", message, "Free some memory, or measure fewer files.")


def disturbed_steps(seen: Disturbance | None) -> Iterator[Advice]:
    """As for runs, while a script's own steps were timed."""
    if not seen:
        return
    lost = {
        "other-load": (seen.other_cpu_seconds or 0, _OTHER_LOAD_CORES, "other programs used"),
        "steal": (seen.steal_seconds, _OTHER_LOAD_CORES, "the hypervisor took"),
    }
    for kind, (seconds, limit, who) in lost.items():
        if seconds > max(_SHORTEST_DISTURBANCE_SECONDS, limit * seen.seconds):
            yield Advice(
                kind,
                f"The machine was busy: {who} {seconds / seen.seconds:.1f} cores during the steps.",
                "The wait may be far off, either way. Profile again when it is quiet.",
            )


def _costs(rows: list[Row]) -> Iterator[Advice]:
    faulting = {
        row.cell.config.decoder: row.cell
        for row in rows
        # With workers, shared memory and pipes cause faults that no allocator setting removes.
        # So does reading a disk.
        if not (row.cell.config.workers or row.cell.config.on_disk)
        and (row.cell.system_share or 0) > _SYSTEM_SHARE
        and (row.cell.page_faults_per_image or 0) > _PAGE_FAULTS
    }
    if faulting:
        costs = "; ".join(
            f"{name} {cell.system_share:.0%}, {cell.page_faults_per_image:,.0f} faults an image"
            for name, cell in faulting.items()
        )
        yield Advice(
            "page-faults",
            f"Much CPU time went to the kernel, as freed memory was faulted in again ({costs}).",
            "With glibc, MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432 keeps "
            "freed memory, and may change the ranking. Measure with them set; if it helps, "
            "train with them too.",
        )
    for row in rows:
        runs = row.cell.blocks.values()
        fixed = sum(b.samples.calibration.fixed_seconds * len(b.samples.passes) for b in runs)
        share = fixed / sum(bundle.summary.timed_seconds for bundle in runs)
        engine = row.cell.config.pipeline.engine if row.cell.config.pipeline else None
        if share > _LOST_SHARE and engine and engine.processes and not engine.is_persistent:
            yield Advice(
                "start-up",
                f"{row.cell.config}: starting the workers took about {share:.0%} of each pass.",
                "A longer epoch would lose less. Persistent workers show the steady rate.",
            )


def _cold(rows: list[Row]) -> Iterator[Advice]:
    cold = [row.cell for row in rows if (place := row.cell.config.on_disk) and place.is_cold]
    layouts = [bundle.run.layout for cell in cold for bundle in cell.blocks.values()]
    disks = {layout.disk for layout in layouts if layout}
    if shared := sorted(str(disk) for disk in disks if disk.virtual or disk.kind == "network"):
        yield Advice(
            "remote-cache",
            f"Only this machine's page cache was cold: the hypervisor or server behind "
            f"{', '.join(shared)} has a cache of its own, which may hold the whole sample.",
            "A dataset that outgrows that cache may be read more slowly, most of all pre-decoded.",
        )
    for cell in cold:
        config = cell.config
        batch_size = config.pipeline.engine.batch_size if config.pipeline else 1
        if cell.item_count < (needed := batch_size * (config.workers or 1)):
            yield Advice(
                "partial-batches",
                f"A cold turn has only {plural(cell.item_count, 'sample')}, so its batches were "
                f"smaller than the {batch_size} asked for. td needs full ones.",
                f"Measure at least {needed} images.",
            )
            break
    shares = [
        bundle.samples.calibration.fixed_seconds
        * sum(len(timed.turn_items) for timed in bundle.samples.passes)
        / bundle.summary.timed_seconds
        for cell in cold
        for bundle in cell.blocks.values()
    ]
    if shares and max(shares) > _LOST_SHARE:
        yield Advice(
            "short-cold",
            "A cold turn takes one sample of each image. With so few, starting it took up to "
            f"{min(max(shares), 1):.0%} of the time, which understates the fastest layouts.",
            "Measure more images.",
        )


def _noise(rows: list[Row]) -> Iterator[Advice]:
    intervals = [(row, row.ratio.interval) for row in rows if row.ratio and row.ratio.interval]
    widths = [(row, math.sqrt(high / low)) for row, (low, high) in intervals]
    if wide := [(row, width) for row, width in widths if width > _WIDE_INTERVAL]:
        yield Advice(
            "wide-interval",
            f"{plural(len(wide), 'interval')} in {_protocols([row for row, _ in wide])} "
            f"{'is' if len(wide) == 1 else 'are'} wider than ±{_WIDE_INTERVAL - 1:.0%}.",
            "For a sharper answer, quieten the machine, or measure afresh with more blocks.",
        )
    if flagged := [row for row in rows if row.outlier_blocks]:
        names = ", ".join(dict.fromkeys(map(_subject, flagged)))
        yield Advice(
            "outlier",
            f"In {_protocols(flagged)}, a block's ratio lies far from the others for {names}.",
            "It was kept, and widens the interval. If something disturbed it, measure afresh.",
        )
