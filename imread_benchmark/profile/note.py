"""What was seen in a user's training script."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.documents import Command, Document, Id, Record, read_document
from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.documents import Disturbance
from imread_benchmark.evidence.panels import load_panels
from imread_benchmark.evidence.reader import Evidence
from imread_benchmark.evidence.statistics import Ratio
from imread_benchmark.evidence.training import TOLERATED_LOSS
from imread_benchmark.profile.steps import RawStep

_SLOW_DISK_SHARE = 0.1


class SeenLoader(Record):
    dataset: str
    batch_size: int | None
    workers: int
    trains: bool


class Wait(Record):
    basis: Literal["steps", "timed", "given"]
    """The script's own steps, or the user's sleep. Only an earlier release timed a sleep."""
    count: int
    first: int = 0
    """Of the raw steps, the first that counts."""
    compute_seconds: float
    """For one batch, as the others are."""
    wait_seconds: float
    restart_seconds: float = 0
    """The part of the wait that stands for each epoch's start, where no step has shown that."""
    interval: tuple[float, float] | None = None

    @property
    def share(self) -> float:
        return self.wait_seconds / (self.wait_seconds + self.compute_seconds)

    @property
    def is_bottleneck(self) -> bool:
        return self.share > TOLERATED_LOSS


class Cost(Record):
    stage: str
    line: str
    """The user's, if any led there."""
    function: str
    """The library's, below that line."""
    is_waiting: bool
    """For a disk or a server, with no use of the CPU."""
    seconds: float


class ScriptProfile(Record):
    loader: int
    """Counted from 1."""
    loaders: list[SeenLoader]
    ranks: int
    wait: Wait | None
    sample_count: int
    stages: dict[str, float]
    """Seconds a sample, as `lines` are."""
    lines: dict[str, float]
    faults: list[tuple[str, str, str]]
    is_searchable: bool
    pid: int
    restart_seconds: float = 0
    """What each epoch spends on starting and ending the workers."""
    steps: list[RawStep] = Field(default_factory=list)
    disturbance: Disturbance | None = None
    costs: list[Cost] = Field(default_factory=list)
    cores: int | None = None
    batch_size: int = 1
    batch_bytes: int = 0
    epoch_batches: int | None = None
    used_share: float | None = None
    """Of the decoded pixels, how many reach a batch."""
    crop_side: int | None = None
    copied_bytes: int = 0
    """Of the Dataset, by each worker."""
    pin_seconds: float = 0

    @property
    def workers(self) -> int:
        return self.loaders[self.loader - 1].workers

    @property
    def waiting_share(self) -> float:
        """Of a sample's time. An earlier release could not tell it from reading."""
        waits = (cost.seconds for cost in self.costs if cost.is_waiting)
        return (sum(waits) if self.costs else self.stages.get("reading", 0)) / self.sample_seconds

    @property
    def wanted_rate(self) -> float:
        """The samples a second that would feed the step."""
        if not self.wait:
            return math.inf
        return self.batch_size / max(self.wait.compute_seconds, self.pin_seconds)

    def has_fault(self, *kinds: str) -> bool:
        return any(kind in kinds for kind, _, _ in self.faults)

    @property
    def sample_seconds(self) -> float:
        return sum(self.stages.values())


class PixelChange(Record):
    levels: float
    """The most by which a pixel differs, of 255."""
    psnr_db: float | None
    """Of the sample that differs most. None if all are identical."""
    count: int = 0
    """Of the samples that were compared."""


class CopyNote(Record):
    command: list[str]
    psnr_db: float | None
    """Of the crop that differs most. Tiles lose nothing."""


class CacheNote(Record):
    budget_bytes: int
    dataset_bytes: int | None
    """Of all its images, as the cache would hold them. None if a stream's size is not known."""

    @property
    def share(self) -> float:
        return min(self.budget_bytes / self.dataset_bytes, 1) if self.dataset_bytes else 0


class Comparison(Record):
    """Two configurations that differ in one change."""

    name: str
    changed: Id
    unchanged: Id


class SearchNote(Record):
    """What was compared. Its figures are in the bundles."""

    campaigns: list[Id]
    fix: Comparison | None
    first_epoch: Comparison | None = None
    restart_share: float = 0
    """Of the script's own time to load an epoch, what the workers' start adds to the runs'."""
    cache: CacheNote | None = None
    speedups: dict[str, str] = Field(default_factory=dict)
    """The words of each that acts."""
    pixels: PixelChange | None
    changes: list[Comparison] = Field(default_factory=list)
    """Only an earlier release measured each change by itself."""
    advice: list[Comparison] = Field(default_factory=list)
    untried: list[str] = Field(default_factory=list)
    """The advice that there was no time to measure."""
    advised_workers: int | None = None
    resized_copy: CopyNote | None = None
    """Or tiles."""
    most_workers: int | None = None
    """That the memory and /dev/shm can hold."""


class ProfileNote(Document):
    """The latest profile. Its raw steps and its stages are here, and in no bundle."""

    kind: Literal["profile"] = "profile"
    command: Command
    profile: ScriptProfile
    search: SearchNote | None
    not_searched: str | None
    """Why."""
    has_failed: bool
    warnings: list[Advice]


@dataclass(frozen=True)
class Fix:
    """What `apply` gives."""

    note: SearchNote
    fixed: Cell
    gain: Ratio
    """Once the cache has filled."""
    first_gain: Ratio | None
    contributions: dict[str, Ratio]

    @property
    def is_proven(self) -> bool:
        return self.gain.verdict() == "faster"

    def training_gain(self, profile: ScriptProfile) -> float | None:
        """At most. The step is no faster, nor is a disk that the page cache hid from the runs."""
        if not (wait := profile.wait):
            return None
        cpu_share = (self.fixed.cpu_seconds_per_image or math.inf) * self.fixed.images_per_second
        have_runs_waited = (
            cpu_share / (self.fixed.config.workers or 1) < 1 - profile.waiting_share / 2
        )
        waiting = profile.waiting_share
        if waiting < _SLOW_DISK_SHARE or have_runs_waited:
            waiting = 0
        left = (1 - waiting) / self.gain.value + waiting
        step = wait.wait_seconds + wait.compute_seconds
        loading = step if profile.workers else wait.wait_seconds
        if self.fixed.config.workers:
            return step / min(max(wait.compute_seconds, profile.pin_seconds, loading * left), step)
        return step / (wait.compute_seconds + loading * left)

    def cores_needed(self, profile: ScriptProfile) -> int | None:
        """To feed the step of each rank, with one more for each training loop."""
        if not (profile.wait and (seconds := self.fixed.cpu_seconds_per_image)):
            return None
        return math.ceil(profile.ranks * (profile.wanted_rate * seconds + 1))

    def ends_the_wait(self, profile: ScriptProfile) -> bool:
        if not ((wait := profile.wait) and (gain := self.training_gain(profile))):
            return False
        return 1 - (1 - wait.share) * gain <= TOLERATED_LOSS


@dataclass(frozen=True)
class ProfileFinding:
    note: ProfileNote
    fix: Fix | None
    advice: dict[str, Ratio]
    """What each would gain on top of the fix, if that is proven."""


def load_profile(evidence: Evidence) -> ProfileFinding | None:
    if not evidence.root.profile.exists():
        return None
    note = read_document(ProfileNote, evidence.root.profile, "profile the script again")
    if not (search := note.search):
        return ProfileFinding(note, None, {})
    rows = {panel.record.campaign_id: panel.rows for panel in load_panels(evidence)}
    stages = [rows.get(campaign_id, []) for campaign_id in search.campaigns]
    advice = {n: r for n, r in gains(search.advice, stages).items() if r.verdict() == "faster"}
    return ProfileFinding(note, fix_of(search, stages), advice)


def fix_of(note: SearchNote, stages: Sequence[Sequence[Row]]) -> Fix | None:
    """None if the runs that it needs have failed."""
    found = gains(filter(None, (note.fix, note.first_epoch)), stages)
    if not (note.fix and note.fix.name in found):
        return None
    found = {name: _with_restarts(gain, note.restart_share) for name, gain in found.items()}
    cells = (row.cell for rows in stages for row in rows)
    fixed = next(cell for cell in cells if cell.config.config_id == note.fix.changed)
    first = found.get(note.first_epoch.name) if note.first_epoch else None
    return Fix(note, fixed, found[note.fix.name], first, gains(note.changes, stages))


def gains(comparisons: Iterable[Comparison], stages: Sequence[Sequence[Row]]) -> dict[str, Ratio]:
    """The largest first. Each is from the last stage that has every block of both."""
    tables = [{r.cell.config.config_id: r.cell for r in rows if r.is_whole} for rows in stages]
    found = {}
    for one in comparisons:
        cells = next(
            (t for t in reversed(tables) if {one.changed, one.unchanged} <= t.keys()), None
        )
        if cells and (ratio := cells[one.changed].ratio_to(cells[one.unchanged])):
            found[one.name] = ratio
    return dict(sorted(found.items(), key=lambda pair: -pair[1].value))


def _with_restarts(gain: Ratio, share: float) -> Ratio:
    """The workers' start takes as long with the fix as without it."""
    left = 1 / gain.value
    error = gain.standard_error and gain.standard_error * left / (left + share)
    return replace(gain, log_mean=math.log((1 + share) / (left + share)), standard_error=error)
