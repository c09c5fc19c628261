"""What a layout's runs show beside their rate, and which layout to choose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.documents import LayoutRecord, Reading
from imread_benchmark.evidence.reader import load_workload
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.selection import RUNNER_UP_SHARE, Selection, near_best
from imread_benchmark.evidence.statistics import MARGIN_PERCENT, variance
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.pipeline.sources.on_disk import OnDisk
from imread_benchmark.plans.plan import DatasetIdentity

SAMPLE_OF = "sample_of"
"""In a package's provenance: how many usable images the dataset has that it is a sample of."""


@dataclass(frozen=True)
class Waits:
    """`td`, in seconds, over the full batches of every run."""

    mean: float
    median: float
    p95: float
    batches: int


@dataclass(frozen=True)
class LayoutFigures:
    cell: Cell
    projection: float | None = None
    """The full dataset's images over the sample's. None if the workload is no sample."""

    @property
    def source(self) -> OnDisk:
        assert self.cell.config.on_disk
        return self.cell.config.on_disk

    @property
    def is_present(self) -> bool:
        """Whether the dataset is in this layout already."""
        return self.source.layout == self.cell.kept_as

    @cached_property
    def builds(self) -> list[LayoutRecord]:
        """One, unless the campaign was resumed."""
        layouts = (bundle.run.layout for bundle in self.cell.blocks.values())
        return list(dict.fromkeys(filter(None, layouts)))

    @cached_property
    def _loops(self) -> list[float]:
        """A loop is as many samples as there are images, from any layout. One value a run."""
        return [self.cell.item_count / rate for rate in self.cell.rates(self.cell.blocks)]

    @property
    def loop_mean(self) -> float:
        return fmean(self._loops)

    @property
    def loop_deviation(self) -> float | None:
        return math.sqrt(variance(self._loops)) if self._loops[1:] else None

    @cached_property
    def _readings(self) -> list[Reading]:
        runs = self.cell.blocks.values()
        return [timed.reading for run in runs for timed in run.samples.passes if timed.reading]

    @cached_property
    def waits(self) -> Waits | None:
        """None if no turn was long enough for a full batch."""
        waits = sorted(w / 1e9 for r in self._readings for w in r.batch_wait_nanoseconds)
        if not waits:
            return None
        return Waits(fmean(waits), median(waits), waits[-(-95 * len(waits) // 100) - 1], len(waits))

    @property
    def read_bytes_per_sample(self) -> float:
        samples = sum(bundle.summary.images for bundle in self.cell.blocks.values())
        return sum(reading.read_bytes for reading in self._readings) / samples

    @property
    def bytes_on_disk(self) -> int:
        return max(build.bytes_on_disk for build in self.builds)

    @property
    def conversion_seconds(self) -> float | None:
        known = [build.conversion_seconds for build in self.builds if build.conversion_seconds]
        return fmean(known) if known and not self.is_present else None

    @property
    def projected_bytes(self) -> int | None:
        return round(self.projection * self.bytes_on_disk) if self.projection else None

    @property
    def projected_conversion_seconds(self) -> float | None:
        seconds = self.conversion_seconds
        return self.projection * seconds if self.projection and seconds else None


def percent_of_files(row: Row) -> tuple[float, tuple[float, float] | None] | None:
    """A loop's time as a percentage of the plain files', and its 95% interval."""
    if row.is_baseline:
        return 100.0, None
    if (ratio := row.ratio) is None:
        return None
    interval = ratio.interval
    return 100 / ratio.value, interval and (100 / interval[1], 100 / interval[0])


def present_cell(cell: Cell, rows: Sequence[Row]) -> Cell | None:
    """The layout that the dataset is in already, on this cell's disk and read in the same way."""
    [row] = [row for row in rows if row.cell is cell]
    if cell.kept_as == FILES.name:
        return row.baseline
    alike = (other.cell for other in rows if row.baseline and other.baseline is row.baseline)
    return next((other for other in alike if LayoutFigures(other).is_present), None)


def gain_over(cell: Cell, other: Cell | None) -> float | None:
    """The ratio of their rates, if its whole interval is over 1."""
    ratio = cell.ratio_to(other) if other and other is not cell else None
    return ratio.value if ratio and ratio.interval and ratio.interval[0] > 1 else None


def repaying_epochs(cell: Cell, rows: Sequence[Row]) -> float | None:
    """After how many epochs the time saved is that of the build. None if no gain is shown.

    It is the least: a training that does not wait for data all the time saves less.
    """
    seconds, gain = (
        LayoutFigures(cell).conversion_seconds,
        gain_over(cell, present_cell(cell, rows)),
    )
    if not (seconds and gain):
        return None
    return seconds / ((gain - 1) * cell.item_count / cell.images_per_second)


def lossy_candidates(cells: list[Cell], lossless: Cell, rows: Sequence[Row]) -> list[Cell]:
    """The lossy cells that beat the present layout, and are faster or smaller than this one."""
    size = LayoutFigures(lossless).bytes_on_disk
    return [
        cell
        for cell in cells
        if cell.config.is_lossy and gain_over(cell, present_cell(cell, rows))
        if gain_over(cell, lossless) or LayoutFigures(cell).bytes_on_disk < size
    ]


def load_projection(root: ArtifactRoot, dataset: DatasetIdentity) -> float | None:
    known = load_workload(root, dataset)
    total = known.package.provenance.get(SAMPLE_OF, "") if known else ""
    return int(total) / known.makeup.file_count if known and total.isdecimal() else None


def choose_layout(cells: list[Cell]) -> Selection:
    """Of those that may be within the margin of the best: no conversion, or else the least disk.

    With few blocks nothing can be told apart, so a layout that measured far slower is never chosen.
    """
    ties = near_best(cells, 1 - MARGIN_PERCENT / 100)
    close = [c for c in ties if c.images_per_second >= RUNNER_UP_SHARE * ties[0].images_per_second]

    def cost(cell: Cell) -> tuple[bool, float, int]:
        figures = LayoutFigures(cell)
        size = round(math.log(max(figures.bytes_on_disk, 1), 1.25))  # like sizes count as one
        return not figures.is_present, size, cell.config.workers or 0

    chosen = min(close, key=cost)
    return Selection(chosen, [cell for cell in ties if cell is not chosen], ties[0])
