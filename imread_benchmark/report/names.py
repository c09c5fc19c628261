"""Short names for configurations, platforms and numbers, the same in every table and figure."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from imread_benchmark.core.text import plural
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.statistics import Ratio
from imread_benchmark.evidence.training import worst_psnr
from imread_benchmark.plans.configuration import Configuration


def decoder_text(config: Configuration) -> str:
    return config.decoder + (f", {plural(config.threads, 'thread')}" if config.threads else "")


def baseline_text(rows: Iterable[Row]) -> str:
    """Pillow, unless it was not measured."""
    other = [row.baseline.config for row in rows if row.baseline]
    if any(config.script for config in other):
        return "your pipeline"
    return next((decoder_text(config) for config in other if config.decoder != REFERENCE), "Pillow")


def library_notes(cells: Iterable[Cell]) -> list[str]:
    """The codecs and the thread counts, where they differ between decoders."""
    decoding = [cell for cell in cells if cell.config.decodes]
    codecs: dict[str, dict[str, None]] = {}
    threads: dict[str, dict[str, None]] = {}
    for cell in decoding:
        name, count = decoder_text(cell.config), cell.decoder_threads
        if cell.native_codec:
            codecs.setdefault(cell.native_codec, {})[cell.config.decoder] = None
        # TensorFlow's 0 means that it chooses.
        words = {None: "no setting", 0: "its own choice"}.get(count, str(count))
        is_told = {c.decoder_threads for c in decoding if decoder_text(c.config) == name} == {count}
        where = "" if is_told else f" with {plural(cell.config.workers or 0, 'worker')}"
        threads.setdefault(words, {})[name + where] = None
    notes = []
    for title, found in (("JPEG codecs", codecs), ("Decoder threads", threads)):
        if len(found) > 1:
            parts = (f"{', '.join(names)}: {value}" for value, names in found.items())
            notes.append(f"{title}. {'; '.join(parts)}.")
    return notes


def settings_parts(config: Configuration, *, workers: bool = True) -> list[str]:
    parts = [config.pipeline.name, *config.pipeline.conditions] if config.pipeline else []
    left_out = None if workers else plural(config.workers or 0, "worker")
    return [part for part in parts if part and part != left_out]


@dataclass(frozen=True)
class Labels:
    """Names some configurations by what sets them apart. What they share goes in a heading."""

    shared: list[str]
    workers: bool

    @classmethod
    def of(cls, configs: Iterable[Configuration], *, workers: bool = True) -> "Labels":
        configs = list(configs)
        first, *others = [_conditions(config, workers=workers) for config in configs] or [[]]
        shared = [part for part in first if all(part in other for other in others)]
        decoders = {decoder_text(config) for config in configs if config.on_disk and config.decodes}
        return cls([*shared, *decoders] if len(decoders) == 1 else shared, workers)

    def subject(self, config: Configuration) -> str:
        """What is chosen: a decoder; or a layout, with its decoder if there are several."""
        decoder = decoder_text(config)
        if not (config.pipeline and (config.on_disk or config.script)):
            return decoder
        implied = config.pipeline.decoding.image_folder and decoder == REFERENCE
        told = config.decodes and decoder not in self.shared and not implied
        return f"{config.pipeline.name}, {decoder}" if told else config.pipeline.name

    def conditions(self, config: Configuration) -> list[str]:
        parts = _conditions(config, workers=self.workers and not config.is_ceiling)
        return [part for part in parts if part not in self.shared]

    def __call__(self, config: Configuration) -> str:
        return ", ".join([self.subject(config), *self.conditions(config)])


def _conditions(config: Configuration, *, workers: bool) -> list[str]:
    """A protocol that reads a layout names it first."""
    parts = settings_parts(config, workers=workers)
    return parts[1:] if config.on_disk or config.script else parts


def by_baseline(rows: Iterable[Row], order: Callable[[Row], float]) -> list[list[Row]]:
    """The rows of each table: those with one baseline, which comes first, and one set of files."""
    ordered = sorted(rows, key=lambda row: (not row.is_baseline, order(row)))
    groups = group_by(ordered, lambda r: (r.cell.config.baseline_key, r.cell.support_set_id))
    return [groups[key] for key in sorted(groups)]


def row_name(row: Row, label: Labels) -> tuple[str, ...]:
    """With what no excerpt of a table may lose."""
    psnr = worst_psnr(row.cell)
    return (
        label(row.cell.config),
        "" if psnr is None else f"[{psnr:.1f} dB]",
        "" if row.is_whole else f"[{blocks_text(row)}]",
        "[unpaired]" if row.ratio and not row.ratio.paired else "",
    )


def blocks_text(row: Row) -> str:
    """For a row that has fewer than were planned."""
    if row.cell.is_dropped:
        return f"dropped after {len(row.cell.blocks)} blocks"
    return f"{len(row.cell.blocks)} of {row.planned_blocks} blocks"


def subject_word(config: Configuration) -> str:
    return "Pipeline" if config.step or config.script else "Layout" if config.on_disk else "Decoder"


def platform_names(panels: Iterable[Panel]) -> dict[str, str]:
    """By ID: the machine type, or the CPU of a local machine. Like names get a bit of the ID."""
    names = {}
    for panel in panels:
        platform, name = panel.platform, "unknown platform"
        if platform and platform.machine_type != "local":
            name = platform.machine_type
        elif platform:
            cpu = re.sub(r" \(cpu family.*|\((R|TM)\)| Processor| CPU\b| @.*", "", platform.cpu)
            name = f"{cpu}, {plural(platform.usable_cores, 'core')}"
        names[panel.record.platform_id] = name
    uses = Counter(names.values())
    return {key: f"{name} {key[:8]}" if uses[name] > 1 else name for key, name in names.items()}


def rate_text(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 99.95 else f"{rate:#.3g}"


def ratio_text(value: float) -> str:
    """Two decimals; none from 100 up; and two significant digits where decimals would be lost."""
    if 99.995 <= value < 1e4:
        return f"{value:.0f}"
    return f"{value:.2f}" if 0.1 <= value < 1e4 else f"{value:.2g}"


def interval_text(ratio: Ratio) -> str | None:
    return " to ".join(map(ratio_text, ratio.interval)) if ratio.interval else None
