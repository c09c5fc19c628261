"""What a stopped script says of its loader, and the questions that it answers about it."""

from functools import partial
from pathlib import Path

from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.environments.interpreter import Worker
from imread_benchmark.environments.parents import Parent
from imread_benchmark.profile.note import PixelChange, ScriptProfile

_TRAVERSAL_SECONDS, _FEWEST_SAMPLES, _MOST_SAMPLES = 0.8, 12, 256
_SLOW_TRAVERSAL_SECONDS, _FEWEST_SLOW_SAMPLES = 1.5, 4
_PROBE = "imread_benchmark.profile.script.probe:SampleProbe"
_FEWEST_REPEATS = 5
"""Fewer may be chance, and would make a large dataset seem to fit."""


class LoaderInfo(Record):
    python: str
    keys: list[str]
    """Of the samples that the runs load. A stream has none."""
    batch_size: int | None
    makes_batches: bool
    is_stream: bool
    epoch_length: int | None
    forks_each_epoch: bool
    shares_a_file: bool
    """Whether it reads a file that was open before, at an offset that all forks would move."""
    busy_share: float
    ends_in_floats: bool
    uses_opencv: bool
    closest_crop: tuple[int, float] | None
    """Its side, and its share of the image's area."""


class Tried(Record):
    """What the speed-ups did with `count` different samples."""

    count: int
    repeats: int
    """The samples whose images an earlier one had read."""
    cached_bytes: int
    dataset_length: int | None
    budget_bytes: int
    speedups: dict[str, str]
    turned_off: list[str]
    """Why any was."""
    pixels: PixelChange

    @property
    def image_count(self) -> float | None:
        """A Dataset may have many samples of each image. The repeats show how many."""
        if not (length := self.dataset_length) or self.repeats < _FEWEST_REPEATS:
            return length
        seen, untried = self.count - self.repeats, 1 - min(self.count / length, 1)
        low, high = float(seen), float(length)
        while high - low > 0.5:  # so many images would have shown `seen` different ones
            middle = (low + high) / 2
            is_too_few = middle * (1 - untried ** (length / middle)) < seen
            low, high = (middle, high) if is_too_few else (low, middle)
        return low

    @property
    def bytes_an_image(self) -> float:
        return self.cached_bytes / max(self.count - self.repeats, 1)


class Files(Record):
    samples: list[list[str]]
    root: str | None


class _Answer(Record):
    ok: bool


def timed_samples(seconds: float) -> int:
    """How many different ones the runs load, if each takes so long."""
    fewest = min(_FEWEST_SAMPLES, max(_SLOW_TRAVERSAL_SECONDS / seconds, _FEWEST_SLOW_SAMPLES))
    return round(min(max(_TRAVERSAL_SECONDS / seconds, fewest), _MOST_SAMPLES))


class StoppedScript:
    def __init__(
        self,
        parent: Parent,
        profile: ScriptProfile,
        cache_gb: float | None,
        supervisor: Supervisor,
        log: Path,
    ) -> None:
        self.parent, self.sample_count = parent, timed_samples(profile.sample_seconds)
        parent.call("begin", Record, count=self.sample_count, cache_gb=cache_gb)
        self._probe = Parent(Worker(supervisor.launch(partial(parent.fork, _PROBE), log), 0))
        self.info = self._probe.call("describe", LoaderInfo)
        parent.call("keep_keys", Record, count=len(self.info.keys))

    def try_speedups(self, *, reduces: bool) -> Tried:
        return self._probe.call("try_speedups", Tried, reduces=reduces)

    def splits(self, workers: int) -> bool:
        return workers < 2 or self._probe.call("splits", _Answer, workers=workers).ok

    def collates(self, name: str) -> bool:
        return self._probe.call("collates", _Answer, name=name).ok

    def files(self) -> Files:
        return self._probe.call("files", Files)

    def use_copies(self, copies: dict[str, str]) -> None:
        for process in (self.parent, self._probe):
            process.call("use_copies", Record, copies=copies)
