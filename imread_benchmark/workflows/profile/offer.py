"""What a stopped script says of its loader, and the questions that it answers about changes."""

from functools import partial
from pathlib import Path

from imread_benchmark.analysis.script_profile import PixelChange, ScriptProfile
from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.environments.interpreter import Worker
from imread_benchmark.environments.parents import Parent

_TRAVERSAL_SECONDS, _FEWEST_SAMPLES, _MOST_SAMPLES = 0.3, 12, 128
_INQUIRY = "imread_benchmark.script.inquiry:Inquiry"


class Offer(Record):
    python: str
    digest: str
    description: str
    composes: list[str]
    """The digest of each that its samples pass through."""
    keys: list[str]
    batch_size: int | None
    makes_batches: bool
    is_stream: bool
    shares_a_file: bool
    """Whether it reads a file that was open before, at an offset that all workers would move."""
    has_own_generator: bool
    resumes: bool
    changes: list[str]
    library: str | None
    """Its libturbojpeg."""
    lacks_regions: bool
    busy_share: float
    ends_in_floats: bool
    uses_opencv: bool
    closest_crop: tuple[int, float] | None
    """Its side, and its share of the image's area."""


class Files(Record):
    paths: list[str]
    root: str | None


class _Compared(Record):
    pixels: PixelChange | None


class _Answer(Record):
    is_so: bool


class StoppedScript:
    def __init__(
        self, parent: Parent, profile: ScriptProfile, supervisor: Supervisor, log: Path
    ) -> None:
        count = round(_TRAVERSAL_SECONDS / profile.sample_seconds)
        parent.call("begin", Record, count=min(max(count, _FEWEST_SAMPLES), _MOST_SAMPLES))
        self.parent, self._pixels = parent, dict[tuple[str, ...], PixelChange | None]()
        self._inquiry = Parent(Worker(supervisor.launch(partial(parent.fork, _INQUIRY), log), 0))
        self.offer = self._inquiry.call("offer", Offer)
        parent.call("use_composes", Record, composes=self.offer.composes)

    def pixels(self, names: tuple[str, ...]) -> PixelChange | None:
        """None if these changes alter more than the pixels."""
        if names not in self._pixels:
            self._pixels[names] = self._inquiry.call("compare", _Compared, names=names).pixels
        return self._pixels[names]

    def splits(self, workers: int) -> bool:
        return workers < 2 or self._inquiry.call("splits", _Answer, workers=workers).is_so

    def collates(self, names: tuple[str, ...]) -> bool:
        return self._inquiry.call("collates", _Answer, names=names).is_so

    def files(self) -> Files:
        return self._inquiry.call("files", Files)

    def use_copies(self, copies: dict[str, str]) -> None:
        self.parent.call("use_copies", Record, copies=copies)
