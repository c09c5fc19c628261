"""Layouts in tables, words and JSON: the same on the terminal, on the page and in a paper."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from imread_benchmark.core.text import plural, size_text
from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.statistics import MARGIN_PERCENT
from imread_benchmark.evidence.storage import (
    LayoutFigures,
    choose_layout,
    percent_of_files,
    present_cell,
    repaying_epochs,
)
from imread_benchmark.evidence.training import is_faithful, worst_psnr
from imread_benchmark.layouts.epochs import BUFFER_IMAGES
from imread_benchmark.layouts.pixels import LEAST_PSNR
from imread_benchmark.pipeline.transforms.resized_crop import ResizedCrop
from imread_benchmark.report.names import Labels, by_baseline, rate_text, row_name, settings_parts
from imread_benchmark.report.records import Json, row_record
from imread_benchmark.report.tables import Entry, Table
from imread_benchmark.report.verdict import Verdict, times, times_baseline, unproven_lead

_LOOP = (
    "A loop is {samples}, whatever the layout: its mean ± standard deviation is over the runs, and "
    "its percentage of the plain files has a 95% interval. td is the wait for a full batch, with "
    "no model to hide it."
)
_PROJECTED = (
    "The full dataset has {factor} times the sample's images; its figures are projected by that "
    "count. Conversion leaves out reading the source."
)
_REPAID = (
    "A build is repaid when the epochs have saved its time, compared with {present}. That takes "
    "longer unless training waits for data all the time. 'No gain' is none that is proven."
)
_LOSSY = (
    "In brackets is a resized copy's PSNR: that of the worst image's worst crop, compared with the "
    f"same region of the original. Under {LEAST_PSNR} dB, it is never advised."
)
_STREAMED = (
    "Each worker reads one file of {names} from start to end, which helps only a cold cache. "
    "{shuffled} The other layouts are read in a fully random order."
)
PARTLY_SHUFFLED = (
    f"Only shards or row groups are shuffled, and then a buffer of {BUFFER_IMAGES:,} images."
)
IF_LOSSY = "if the pixels may change"
"""The audience of a resized copy."""
_FOR = "for "
_OUR_READER = (
    " That figure is our reader's. {trainer}'s own may gain far less: `profile` measures it."
)


def for_trainer(trainer: str) -> str:
    """The audience of a layout that this trainer reads."""
    return _FOR + trainer


def layout_record(row: Row, rows: Sequence[Row], projection: float | None) -> Json:
    figures, percent = LayoutFigures(row.cell, projection), percent_of_files(row)
    source, waits, build = figures.source, figures.waits, figures.builds[0]
    return row_record(row) | {
        "layout": source.layout,
        "name": settings_parts(row.cell.config)[0],
        "cache": source.cache,
        "disk": {"path": source.disk, **build.disk.model_dump()},
        "layout_id": build.layout_id,
        "loop_seconds": {"mean": figures.loop_mean, "standard_deviation": figures.loop_deviation},
        "percent_of_files": percent and percent[0],
        "percent_interval": percent and percent[1],
        "td_seconds": waits and asdict(waits),
        "read_bytes_per_sample": figures.read_bytes_per_sample,
        "bytes_on_disk": figures.bytes_on_disk,
        "conversion_seconds": figures.conversion_seconds,
        "projected_bytes_on_disk": figures.projected_bytes,
        "projected_conversion_seconds": figures.projected_conversion_seconds,
        "read_by": [*source.container.trainers, *source.container.libraries],
        "lossy": row.cell.config.is_lossy,
        "shuffle": "buffer" if source.container.stream else "full",
        "epochs_to_repay": repaying_epochs(row.cell, rows),
    }


def storage_tables(rows: Sequence[Row], projection: float | None) -> list[Table]:
    """For each disk and way of reading it, the times and then the costs. Then disk against disk."""
    tables = []
    for group in by_baseline(rows, lambda row: row.cell.images_per_second):
        label = Labels.of(row.cell.config for row in group)
        tables += [_times(group, label), _costs(group, label, projection)]
    return tables + _between_disks(rows)


def _is_for_a_classifier(cell: Cell) -> bool:
    pipeline = cell.config.pipeline
    return bool(pipeline and any(isinstance(part, ResizedCrop) for part in pipeline.transforms))


def brief_table(rows: Sequence[Row], projection: float | None) -> Table:
    label = Labels.of(row.cell.config for row in rows)
    body: list[list[Entry]] = []
    for row in rows:
        figures = LayoutFigures(row.cell, projection)
        gain = times_baseline(row)
        size = size_text(figures.projected_bytes or figures.bytes_on_disk)
        body.append([row_name(row, label), rate_text(row.cell.images_per_second), gain, size])
    sized = "Full dataset on disk" if projection else "Sample on disk"
    return Table("", ["Layout", "Samples/s", "Over files (95% interval)", sized], body)


def classifier_table(rows: Sequence[Row], projection: float | None) -> Table:
    """Its costs are the full dataset's."""
    label = Labels.of(row.cell.config for row in rows)
    body: list[list[Entry]] = []
    for row in rows:
        figures, psnr = LayoutFigures(row.cell, projection), worst_psnr(row.cell)
        name, _psnr, *marks = row_name(row, label)
        entries: list[Entry] = [(name, *marks), times_baseline(row)]
        entries.append("exact" if psnr is None else f"{psnr:.1f} dB")
        entries.append(size_text(figures.projected_bytes or figures.bytes_on_disk))
        entries.append(_duration(figures.projected_conversion_seconds))
        body.append([*entries, _epochs(row.cell, rows)])
    header: list[Entry] = ["Layout", "Over files (95% interval)", "Pixels", "Full size"]
    return Table("", [*header, "Build", "Repaid in"], body)


def _times(rows: list[Row], label: Labels) -> Table:
    body: list[list[Entry]] = []
    for row in rows:
        name, figures = row_name(row, label), LayoutFigures(row.cell)
        mean, deviation, waits = figures.loop_mean, figures.loop_deviation, figures.waits
        loop = _milliseconds(mean), f"± {_milliseconds(deviation)}" if deviation else ""
        td = map(_milliseconds, (waits.mean, waits.median, waits.p95)) if waits else ["none"] * 3
        body.append([name, rate_text(row.cell.images_per_second), loop, _percent(row), *td])
    count, first = rows[0].cell.item_count, LayoutFigures(rows[0].cell)
    unit = "pair" if first.source.lr_workload else "image"
    facts = [plural(count, unit), plural(rows[0].planned_blocks, "block")]
    caption = f"Time: {', '.join([*facts, *label.shared])}; {first.builds[0].disk}."
    header: list[Entry] = ["Layout", "Samples/s", "Loop, ms", "% of files"]
    header += [("td, ms", "mean"), "median", "p95"]
    notes = [_LOOP.format(samples=plural(count, "sample"))]
    sources = [LayoutFigures(row.cell).source for row in rows]
    if streamed := sorted({source.layout for source in sources if source.container.stream}):
        notes.append(_STREAMED.format(names=" or ".join(streamed), shuffled=PARTLY_SHUFFLED))
    if any(row.cell.config.is_lossy for row in rows):
        notes.append(_LOSSY)
    return Table(caption, header, body, notes)


def _costs(rows: list[Row], label: Labels, projection: float | None) -> Table:
    projects, cold = projection not in (None, 1), LayoutFigures(rows[0].cell).source.is_cold
    header: list[Entry] = ["Layout", "Also read by", "On disk", "Conversion"]
    caption, notes = "Cost, of the full dataset." if projection else "Cost.", []
    if projects:
        header += [("Full dataset", "on disk"), "conversion"]
        caption = "Cost, of the sample and of the full dataset."
        notes.append(_PROJECTED.format(factor=rate_text(projection or 1)))
    if repays := _is_for_a_classifier(rows[0].cell):
        header.append("Repaid in")
        notes.append(_REPAID.format(present=rows[0].cell.kept_as))
    if cold:
        header.append("Read a sample")
    body: list[list[Entry]] = []
    for row in rows:
        figures = LayoutFigures(row.cell, projection)
        container = figures.source.container
        trainers = ", ".join(container.trainers + container.libraries) or "neither trainer"
        entries = [size_text(figures.bytes_on_disk), _duration(figures.conversion_seconds)]
        if projects:
            entries.append(size_text(figures.projected_bytes or 0))
            entries.append(_duration(figures.projected_conversion_seconds))
        if repays:
            entries.append(_epochs(row.cell, rows))
        if cold:
            entries.append(size_text(figures.read_bytes_per_sample))
        body.append([row_name(row, label), trainers, *entries])
    return Table(caption, header, body, notes, text_columns=2)


def disk_pairs(rows: Sequence[Row]) -> list[tuple[Cell, Cell]]:
    """Each cell on another disk, with the one on the first disk that differs in nothing else."""
    figures = sorted((LayoutFigures(row.cell) for row in rows), key=lambda f: f.source.disk or "")
    places = {(one.source.disk, one.source.cache) for one in figures}
    # A disk that cannot be cold is compared with the other as it was measured.
    has_one_cache_each = len(places) == len(dict(places))
    first: dict[object, Cell] = {}
    pairs = []
    for one in figures:
        config = one.cell.config
        assert config.pipeline
        anywhere = replace(
            one.source, disk=None, cache="" if has_one_cache_each else one.source.cache
        )
        key = config.decoder, config.threads, replace(config.pipeline, source=anywhere)
        if (other := first.setdefault(key, one.cell)) is not one.cell:
            pairs.append((one.cell, other))
    return pairs


def _between_disks(rows: Sequence[Row]) -> list[Table]:
    body: list[list[Entry]] = []
    label = Labels.of(row.cell.config for row in rows)
    for cell, other in disk_pairs(rows):
        if ratio := cell.ratio_to(other):
            against = label.conditions(other.config)
            if not LayoutFigures(other).source.disk:
                against.append("on the artifact root's disk")
            verdict = (ratio.verdict() or "no verdict") + ("" if ratio.paired else " [unpaired]")
            body.append([label(cell.config), ", ".join(against), times(ratio), verdict])
    header = ["Layout", "Against", "Speed (95% interval)", "Verdict"]
    return [Table("Disk against disk.", header, body, text_columns=2)] if body else []


def layout_verdict(rows: Sequence[Row], cells: list[Cell], audience: str | None) -> Verdict:
    """Which layout. `cells` are those of the rows that may be chosen."""
    selection = choose_layout(cells)
    chosen, label = selection.chosen, Labels.of(row.cell.config for row in rows)
    [row] = [row for row in rows if row.cell is chosen]
    sentences, figures = [_gain(row, rows), *_cautions(chosen)], LayoutFigures(chosen)
    copies = [other.cell for other in rows if other.cell.config.is_lossy]
    if audience and audience.startswith(_FOR):
        # No short answer leaves out the first sentence.
        sentences[0] += _OUR_READER.format(trainer=audience.removeprefix(_FOR))
    elif copies and not any(map(is_faithful, copies)):
        sentences.append(f"No resized copy keeps {LEAST_PSNR} dB, so none is advised.")
    present = present_cell(chosen, rows)
    gain = chosen.ratio_to(present) if present and present is not chosen else None
    if figures.is_present:
        sentences.append("No layout that can be chosen was shown to be worth converting to.")
    elif gain and gain.verdict() != "faster":
        kept = "the plain files" if present is row.baseline else chosen.kept_as
        sentences.append(f"That it is faster than {kept} is not proven.")
    elif _is_for_a_classifier(chosen) and repaying_epochs(chosen, rows):
        epochs = _epochs(chosen, rows)
        sentences.append(f"Its build is repaid in {epochs}, if training waits for data.")
    if selection.tied_with:
        tied = "; ".join(label(cell.config) for cell in selection.tied_with)
        sentences.append(
            f"Not shown to be over {MARGIN_PERCENT:g}% slower than the fastest: {tied}."
        )
    preference = "proven to matter, so no conversion, or else less disk, is preferred"
    sentences += unproven_lead(selection, label(selection.fastest.config), preference)
    name = label(chosen.config)
    audience = IF_LOSSY if chosen.config.is_lossy else audience
    if not audience:
        return Verdict.of(selection, name, sentences)
    verdict = Verdict.of(selection, f"{name} {audience}", sentences)
    return replace(verdict, advice=f"{name}, {audience}")


def _gain(row: Row, rows: Sequence[Row]) -> str:
    cell, present = row.cell, present_cell(row.cell, rows)
    text = f"{rate_text(cell.images_per_second)} samples/s"
    if row.ratio:
        text += f", {times(row.ratio)} the rate of the plain files"
    is_other = present is not row.baseline and present is not cell
    if present and is_other and (gain := cell.ratio_to(present)):
        text += f", and {times(gain)} that of {cell.kept_as}"
    if cell.config.is_lossy:
        text += f", at a PSNR of {worst_psnr(cell):.1f} dB in the sample's worst crop"
    return f"{text}."


def _cautions(cell: Cell) -> Iterator[str]:
    if cell.config.is_lossy:
        yield "What that does to accuracy is not measured. Keep the originals."
    elif (psnr := worst_psnr(cell)) is not None:
        yield f"Its pixels differ: the worst image has a PSNR of {psnr:.1f} dB."
    if LayoutFigures(cell).source.container.stream:
        yield PARTLY_SHUFFLED


def _epochs(cell: Cell, rows: Sequence[Row]) -> str:
    if epochs := repaying_epochs(cell, rows):
        return plural(math.ceil(epochs), "epoch")
    is_compared = LayoutFigures(cell).conversion_seconds and present_cell(cell, rows)
    return "no gain" if is_compared else ""


def _percent(row: Row) -> Entry:
    if (found := percent_of_files(row)) is None:
        return "not comparable" if row.baseline else "no baseline"
    value, interval = found
    return _digits(value), f"({' to '.join(map(_digits, interval))})" if interval else ""


def _milliseconds(seconds: float) -> str:
    return _digits(1000 * seconds)


def _digits(value: float) -> str:
    """Three, as a rate has; fewer where an interval is as good as unbounded."""
    return rate_text(value) if 1e-3 <= value < 1e7 else f"{value:.1g}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "none"
    unit, scale = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / scale:,.{int(seconds / scale < 10) + int(seconds < 1)}f} {unit}"
