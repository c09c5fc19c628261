"""The role of a fork that loads some of the script's samples, to say what the runs must measure.

The script itself must load none: a large free changes how glibc serves every later fork, and a
Dataset may open files when it is first used, which forks would then share.
"""

import contextlib
import fcntl
import itertools
import math
import os
import resource
import sys
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

from imread_benchmark.profile.script import advised
from imread_benchmark.profile.script.images import redirect_files
from imread_benchmark.profile.script.parent import ScriptParent
from imread_benchmark.profile.script.rehearsal import fill_freely, rehearse
from imread_benchmark.profile.script.repeats import compare_streams
from imread_benchmark.profile.script.trials import (
    Endless,
    batch_size_of,
    clone_loader,
    epoch_length,
    fetch,
    forks_workers,
    is_iterable,
    length_of,
    sample_count,
)
from imread_benchmark.speedups import deferred, interceptor, kernels
from imread_benchmark.speedups.calls.reduce import REDUCE
from imread_benchmark.speedups.space import Space
from imread_benchmark.speedups.speedup import TURNED_OFF, USED, PassOn, job

_TIMED_SAMPLES = 4
_STREAM_SECONDS = 2
_END = object()


class SampleProbe:
    def __init__(self) -> None:
        self.loader, self.keys = ScriptParent.loader, ScriptParent.keys

    def describe(self) -> dict[str, object]:
        loader, samples = self.loader, self._samples()
        batch_size, offsets, first = batch_size_of(loader), _read_offsets(), next(samples)
        shares_a_file = _have_moved(offsets)
        began, used, sleeps = time.perf_counter(), time.process_time(), _sleeps()
        list(itertools.islice(samples, _TIMED_SAMPLES))
        busy_share = (time.process_time() - used) / (time.perf_counter() - began)
        if _sleeps() == sleeps:  # any other time went to other programs
            busy_share = 1
        makes_batches = loader.batch_sampler is None
        if makes_batches:
            batch_size = sample_count(loader, first)
            del self.keys[max(len(self.keys) // batch_size, 1) :]
        composes = advised.composes_of(loader.dataset)
        return {
            "python": sys.executable,
            "keys": list(map(str, self.keys)),
            "batch_size": batch_size,
            "makes_batches": makes_batches,
            "is_stream": is_iterable(loader),
            "epoch_length": epoch_length(loader, batch_size or 1),
            "forks_each_epoch": forks_workers(loader) and not loader.persistent_workers,
            "shares_a_file": shares_a_file or _have_moved(offsets),
            "busy_share": busy_share,
            "ends_in_floats": bool(composes) and all(map(advised.ends_in_floats, composes)),
            "uses_opencv": "cv2" in sys.modules,
            "closest_crop": None if is_iterable(loader) else advised.closest_crop(composes),
        }

    def try_speedups(self, reduces: bool) -> dict[str, object]:
        """Load the samples as two epochs would: the second may store what the first guessed wrong.

        A stream is known only if it ends soon.
        """
        loader, cache = self.loader, rehearse(ScriptParent.cache_gb, reduces=reduces)
        _try_kernels()
        fill_freely(True)
        count = repeats = 0
        with _pixel_errors() as errors:
            used = hits = 0
            for _ in self._epoch():
                count, repeats = count + 1, repeats + (cache.hits > hits and cache.used == used)
                used, hits = cache.used, cache.hits
        size = count if self._has_ended else None
        if not is_iterable(loader):
            list(self._epoch())
            size = len(loader.dataset) if loader.batch_sampler is not None else length_of(loader)
        news = {*job.counts, *self._news_of_a_batch()}
        words = {name: speedup.words for name, speedup in interceptor.speedups().items()}
        return {
            "count": count,
            "repeats": repeats,
            "cached_bytes": cache.used,
            "dataset_length": size,
            "budget_bytes": Space.find(ScriptParent.cache_gb).budget,
            "speedups": {name: words[name] for name, event, _ in sorted(news) if event == USED},
            "turned_off": sorted({why for _, event, why in news if event == TURNED_OFF}),
            "pixels": _pixel_change(errors),
        }

    def splits(self, workers: int) -> dict[str, object]:
        """Whether each of so many workers has a part of the stream to itself."""
        try:
            streams = compare_streams(clone_loader(self.loader, workers=workers))
        except Exception:  # WebDataset raises in a worker that has no shard
            return {"ok": False}
        return {"ok": not (streams.are_the_same or streams.idle_workers)}

    def use_copies(self, copies: dict[str, str]) -> None:
        ScriptParent.copies = copies

    def collates(self, name: str) -> dict[str, object]:
        """Whether the script's own code can make a batch with this advice followed."""
        try:
            with advised.following([name], self.loader):
                samples = list(itertools.islice(self._samples(), _TIMED_SAMPLES))
                self.loader.collate_fn(samples[0] if self.loader.batch_sampler is None else samples)
        except Exception:
            return {"ok": False}
        return {"ok": True}

    def files(self) -> dict[str, object]:
        """Those that each of the runs' samples is read from, and the Dataset's folder."""
        samples: list[list[str]] = []

        def note(path: str) -> str:
            samples[-1].append(path)
            return path

        patches = redirect_files(note)
        for key in self.keys:
            samples.append([])
            fetch(self.loader.dataset, [key])
        patches.undo()
        return {"samples": samples, "root": _root_of(self.loader.dataset)}

    def _samples(self) -> Iterator[Any]:
        if is_iterable(self.loader):
            return iter(Endless(self.loader.dataset))
        return (self.loader.dataset[key] for key in itertools.cycle(self.keys))

    def _epoch(self) -> Iterator[None]:
        """It pauses after each sample."""
        dataset, deadline = self.loader.dataset, time.perf_counter() + _STREAM_SECONDS
        samples = (dataset[key] for key in self.keys) if self.keys else iter(dataset)
        self._has_ended = False
        while self.keys or time.perf_counter() < deadline:
            with interceptor.loading():
                self._has_ended = next(samples, _END) is _END
            if self._has_ended:
                return
            yield

    def _news_of_a_batch(self) -> list[tuple[str, str, str]]:
        """Some speed-ups act only in a worker."""
        loader, keys = self.loader, None
        if self.keys:
            size = batch_size_of(loader)
            keys = self.keys[:1] if loader.batch_sampler is None else [self.keys[:size]]

        def collate(samples: Any) -> list[tuple[str, str, str]]:
            loader.collate_fn(samples)
            return list(job.counts)

        trial = clone_loader(loader, workers=min(loader.num_workers, 1), keys=keys, collate=collate)
        return list(next(iter(trial), []))


def _sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def _try_kernels() -> None:
    """What is turned off here is off in every run."""
    try:
        kernels.try_out()
    except PassOn as cause:
        for speedup in interceptor.speedups().values():
            if speedup.needs_kernels:
                speedup.turn_off(str(cause))


@contextlib.contextmanager
def _pixel_errors() -> Iterator[list[tuple[float, float]]]:
    """Of every reduced decode, once it is resized: the largest error, and the mean squared one."""
    errors = []

    def note(image: Any, original: Any) -> None:
        levels = np.abs(np.asarray(image, np.float32) - np.asarray(original))
        errors.append((float(levels.max()), float(np.square(levels).mean())))

    with (
        mock.patch.object(REDUCE, "is_due", return_value=True),
        mock.patch.object(deferred, "note_error", note),
    ):
        yield errors


def _pixel_change(errors: list[tuple[float, float]]) -> dict[str, float | None]:
    levels, squared = (max((error[side] for error in errors), default=0) for side in (0, 1))
    psnr = 10 * math.log10(255**2 / squared) if squared else None
    return {"levels": levels, "psnr_db": psnr, "count": len(errors)}


def _root_of(dataset: Any) -> str | None:
    """Perhaps within a Subset, or in timm's reader."""
    if dataset is None or hasattr(dataset, "root"):
        return None if dataset is None else str(dataset.root)
    return _root_of(getattr(dataset, "dataset", getattr(dataset, "reader", None)))


def _read_offsets() -> dict[int, int]:
    """Of the files that are open for reading. Forks share these."""
    found = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if (
                descriptor > 2
                and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
            ):
                found[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return found


def _have_moved(offsets: dict[int, int]) -> bool:
    now = _read_offsets()
    return any(now.get(descriptor, offset) != offset for descriptor, offset in offsets.items())
