"""The role of a fork that loads the script's samples, to say which changes suit them.

The script itself must load none: a large free changes how glibc serves every later fork, and a
Dataset may open files when it is first used, which forks would then share.
"""

import contextlib
import fcntl
import itertools
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from imread_benchmark.decoders.libturbojpeg import find_libturbojpeg, has_regions
from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.loader import describe, digest_of, fetch, rewritten
from imread_benchmark.script import advised
from imread_benchmark.script.parent import ScriptParent
from imread_benchmark.script.repeats import compare_streams
from imread_benchmark.script.rewrites import Rewrites, loader_changes
from imread_benchmark.script.trials import Endless, batch_size_of, is_iterable, sample_count

_TIMED_SAMPLES = 4


class Inquiry:
    def __init__(self) -> None:
        self.loader, self.keys = ScriptParent.loader, ScriptParent.keys

    def offer(self) -> dict[str, object]:
        loader, keys, samples = self.loader, self.keys, self._samples(self.loader.dataset)
        batch_size, offsets, first = batch_size_of(loader), _read_offsets(), next(samples)
        shares_a_file = _have_moved(offsets)
        began, used = time.perf_counter(), time.process_time()
        list(itertools.islice(samples, _TIMED_SAMPLES))
        busy_share = (time.process_time() - used) / (time.perf_counter() - began)
        shares_a_file |= _have_moved(offsets)
        if loader.batch_sampler is None:  # the Dataset makes its own batches
            batch_size = sample_count(loader, first)
            keys = keys[: max(len(keys) // batch_size, 1)]
        rewrites = self.rewrites = Rewrites(loader.dataset, keys)
        # A loader that can resume saves the state of each worker, and of the Dataset in it.
        resumes = hasattr(loader, "state_dict")
        is_saved = resumes and (is_iterable(loader) or hasattr(loader.dataset, "state_dict"))
        composes = rewrites.composes.values()
        changes = loader_changes() + ([] if is_saved else rewrites.suitable())
        return {
            "python": sys.executable,
            "digest": digest_of(loader),
            "description": describe(loader),
            "composes": sorted(rewrites.composes),
            "keys": list(map(str, self.keys)),
            "batch_size": batch_size,
            "makes_batches": loader.batch_sampler is None,
            "is_stream": is_iterable(loader),
            "shares_a_file": shares_a_file,
            "has_own_generator": not rewrites.is_whole,
            "resumes": resumes,
            "changes": changes,
            "library": find_libturbojpeg() if "region" in changes else None,
            "lacks_regions": not has_regions() and rewrites.crops_before_decoding,
            "busy_share": busy_share,
            "ends_in_floats": "fuse" in changes and all(map(advised.ends_in_floats, composes)),
            "uses_opencv": "cv2" in sys.modules,
            "closest_crop": None if is_iterable(loader) else advised.closest_crop(composes),
        }

    def compare(self, names: list[str]) -> dict[str, object]:
        return {"pixels": self.rewrites.compare(names)}

    def splits(self, workers: int) -> dict[str, object]:
        """Whether each of so many workers has a part of the stream to itself."""
        try:
            streams = compare_streams(rewritten(self.loader, Changes(), workers))
        except Exception:  # WebDataset raises in a worker that has no shard
            return {"is_so": False}
        return {"is_so": not (streams.are_the_same or streams.idle_workers)}

    def collates(self, names: list[str]) -> dict[str, object]:
        """Whether the script's own code can make a batch with these changes."""
        loader = ScriptParent.with_changes(names)
        try:
            samples = list(itertools.islice(self._samples(loader.dataset), 2))
            loader.collate_fn(samples[0] if loader.batch_sampler is None else samples)
        except Exception:
            return {"is_so": False}
        return {"is_so": True}

    def files(self) -> dict[str, object]:
        """Those that the runs' samples are read from, and the folder that the Dataset names."""
        with advised.opened_files() as paths:
            fetch(self.loader.dataset, self.keys)
        return {"paths": sorted(set(paths)), "root": _root_of(self.loader.dataset)}

    def _samples(self, dataset: Any) -> Iterator[Any]:
        if is_iterable(self.loader):
            return iter(Endless(dataset))
        return (dataset[key] for key in itertools.cycle(self.keys))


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
