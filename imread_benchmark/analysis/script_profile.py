"""What was seen in a user's training script."""

from dataclasses import dataclass
from typing import Literal

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.changes import gains
from imread_benchmark.analysis.evidence import Evidence
from imread_benchmark.analysis.panels import load_panels
from imread_benchmark.analysis.statistics import MARGIN_PERCENT, Ratio
from imread_benchmark.analysis.training import TOLERATED_LOSS
from imread_benchmark.artifacts.job import Comparison
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.documents import Document, Id, Record, read_document
from imread_benchmark.layouts.pixels import LEAST_PSNR

_SLOW_DISK_SHARE = 0.1


class SeenLoader(Record):
    dataset: str
    batch_size: int | None
    workers: int
    trains: bool


class Wait(Record):
    basis: Literal["steps", "timed", "given"]
    """The script's own steps; or a sleep, as long as those were timed or as the user gave it."""
    count: int
    compute_seconds: float
    wait_seconds: float

    @property
    def share(self) -> float:
        return self.wait_seconds / (self.wait_seconds + self.compute_seconds)

    @property
    def is_bottleneck(self) -> bool:
        return self.share > TOLERATED_LOSS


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

    def is_allowed(self, *, exact: bool) -> bool:
        return self.psnr_db is None or (not exact and self.psnr_db >= LEAST_PSNR)


class CopyNote(Record):
    command: list[str]
    psnr_db: float
    """Of the crop that differs most."""


class SearchNote(Record):
    """What a search compared. Its figures are in the bundles."""

    campaigns: list[Id]
    """The one that confirms comes last."""
    fix: Comparison | None
    pixels: PixelChange | None
    changes: list[Comparison]
    advice: list[Comparison]
    advised_workers: int | None
    """Where another count would change the samples."""
    resized_copy: CopyNote | None


class ProfileNote(Document):
    """The latest profile. Its wait and stages are from one look at the script, and no bundle."""

    kind: Literal["profile"] = "profile"
    command: list[str]
    profile: ScriptProfile
    search: SearchNote | None
    not_searched: str | None
    """Why."""
    has_failed: bool
    warnings: list[Advice]


@dataclass(frozen=True)
class Fix:
    """Its gain is from blocks that chose nothing."""

    present: Cell
    fixed: Cell
    contributions: dict[str, Ratio]
    """How many times slower the search's pipeline was without each change."""
    pixels: PixelChange

    @property
    def gain(self) -> Ratio:
        ratio = self.fixed.ratio_to(self.present)
        assert ratio  # they have one support set
        return ratio

    @property
    def is_proven(self) -> bool:
        return self.gain.verdict() == "faster"

    def training_gain(self, profile: ScriptProfile) -> float | None:
        """At most. The first reading of a sample is no faster, and nor is the step itself."""
        if not (wait := profile.wait):
            return None
        reading = profile.stages.get("reading", 0) / profile.sample_seconds
        left = (
            (1 - reading) / self.gain.value + reading
            if reading > _SLOW_DISK_SHARE
            else 1 / self.gain.value
        )
        step = wait.wait_seconds + wait.compute_seconds
        loading = step if self.present.config.workers else wait.wait_seconds
        if self.fixed.config.workers:
            return step / max(wait.compute_seconds, loading * left)
        return step / (wait.compute_seconds + loading * left)


@dataclass(frozen=True)
class ProfileFinding:
    note: ProfileNote
    fix: Fix | None
    advice: dict[str, Ratio]
    """What each would gain on top of the changes, if that is over the margin."""


def load_profile(evidence: Evidence) -> ProfileFinding | None:
    if not evidence.root.profile.exists():
        return None
    note = read_document(ProfileNote, evidence.root.profile, "profile the script again")
    if not (search := note.search):
        return ProfileFinding(note, None, {})
    rows = {panel.record.campaign_id: panel.rows for panel in load_panels(evidence)}
    stages = [rows.get(campaign_id, []) for campaign_id in search.campaigns]
    advice = {
        n: r for n, r in gains(search.advice, stages).items() if r.value > 1 + MARGIN_PERCENT / 100
    }
    cells = {r.cell.config.config_id: r.cell for rows in stages[-1:] for r in rows if r.is_whole}
    if not (
        search.fix and search.pixels and {search.fix.changed, search.fix.unchanged} <= cells.keys()
    ):
        return ProfileFinding(note, None, advice)
    present, fixed = cells[search.fix.unchanged], cells[search.fix.changed]
    return ProfileFinding(
        note, Fix(present, fixed, gains(search.changes, stages), search.pixels), advice
    )
