"""Measure a stopped script's loader: its stages, its batches and its faults."""

import contextlib
import itertools
import math
import os
import statistics
import threading
import time
from collections import defaultdict
from typing import TYPE_CHECKING, Any, cast

import torch
from torch.utils.data import DataLoader
from torch.utils.data._utils.pin_memory import pin_memory

from imread_benchmark.profile.script import faults
from imread_benchmark.profile.script.faults import Seen
from imread_benchmark.profile.script.images import watching_decodes
from imread_benchmark.profile.script.stages import Cost, Stopwatch
from imread_benchmark.profile.script.trials import (
    batch_size_of,
    endless,
    leaves,
    length_of,
    restart_seconds,
    sample_count,
)

if TYPE_CHECKING:
    from imread_benchmark.profile.script.loaders import Watched

HAND_OVER = Cost("hand-over", "", "", False)
_SECONDS, _BATCH_SECONDS = 1.5, 0.5
_HAND_OVERS, _PINNINGS = 12, 3


def examine(
    loader: Any, watched: "Watched", skipped: int, pace: float, cores: int
) -> dict[str, object]:
    """`skipped` batches may lie in the page cache by now. One came every `pace` seconds."""
    skipped += loader.num_workers * (loader.prefetch_factor or 0)
    seen = _load_some(loader, skipped, _smaller_batch(loader, pace))
    if loader.num_workers:
        seconds = _hand_over_seconds(seen.batch, was_shared=seen.was_shared)
        seen.costs[HAND_OVER] = seconds / seen.batch_size
    batch_size = batch_size_of(loader) or seen.batch_size
    return {
        "sample_count": seen.sample_count,
        "costs": [cost._asdict() | {"seconds": seconds} for cost, seconds in seen.costs.items()],
        "cores": cores,
        "batch_size": batch_size,
        "batch_bytes": round(batch_size * seen.sample_bytes),
        "epoch_batches": length_of(loader),
        "used_share": seen.used_share,
        "crop_side": max((max(x.shape[1:]) for x in seen.images), default=None),
        "copied_bytes": seen.copied_bytes,
        "faults": list(faults.find(loader, watched, seen, cores)),
        "restart_seconds": restart_seconds(loader),
        "pin_seconds": batch_size / seen.batch_size * _pin_seconds(loader, seen.batch),
    }


def _smaller_batch(loader: Any, pace: float) -> int | None:
    """Where the script's own would take long. It is even, as a mixup needs."""
    share, size = _BATCH_SECONDS / (pace * max(loader.num_workers, 1)), batch_size_of(loader)
    return 2 * math.ceil(size * share / 2) if size and share < 0.5 else None


def _load_some(loader: Any, skipped: int, batch_size: int | None) -> Seen:
    """In one real worker, if the script has any."""
    watch, sent = Stopwatch(loader.collate_fn), itertools.count()

    def collate(samples: Any) -> dict[str, Any]:
        batch = watch.collate(samples)
        return {
            "costs": watch.take(),
            "count": sample_count(loader, samples),
            "batch": None if next(sent) else batch,  # sending it would disturb the next
            "shared": all(x.is_shared() for x in leaves(batch) if hasattr(x, "is_shared")),
            "decoded": (decoded.values, decoded.was_clipped),
            "threads": _native_threads(),
        }

    workers = min(loader.num_workers, 1)
    with watching_decodes() as decoded, contextlib.ExitStack() as stack:
        if not workers:
            watch.start()
            stack.callback(watch.stop)
        options = {"collate": collate, "start_worker": watch.start, "batch_size": batch_size}
        batches = iter(endless(loader, skipped, workers=workers, **options))
        first = next(batches)  # it has paid for lazy imports
        began, reports = time.perf_counter(), [next(batches)]
        while time.perf_counter() - began < _SECONDS:
            reports.append(next(batches))
        if workers:  # which would be waited for
            batches._workers[0].terminate()
    count, last = sum(report["count"] for report in reports), reports[-1]
    costs: dict[Cost, float] = defaultdict(float)
    for cost, seconds in (pair for report in reports for pair in report["costs"].items()):
        costs[cost] += seconds / count
    return Seen(
        costs=costs,
        sample_count=count,
        batch=first["batch"],
        batch_size=first["count"],
        was_shared=last["shared"],
        threads=last["threads"],
        decoded_values=last["decoded"][0] / (count + first["count"]),
        was_clipped=last["decoded"][1],
        copied_bytes=faults.copied_bytes(loader.dataset),
    )


def _native_threads() -> int:
    """Those of libraries' pools, and the one that calls them."""
    with contextlib.suppress(OSError):
        return len(os.listdir("/proc/self/task")) - threading.active_count() + 1
    return 1


def _hand_over_seconds(batch: Any, *, was_shared: bool) -> float:
    """From a worker to the script, of a batch that is collated already."""

    def ready(_: Any) -> tuple[Any, float]:
        began = time.perf_counter()
        # Unless the collating has done it, each tensor is copied to shared memory on the way.
        parts = [x if was_shared or not torch.is_tensor(x) else x.clone() for x in leaves(batch)]
        return parts, time.perf_counter() - began

    options: dict[str, Any] = {
        "num_workers": 1,
        "prefetch_factor": 1,
        "multiprocessing_context": "fork",
    }
    sender: Any = DataLoader(cast(Any, range(_HAND_OVERS)), None, collate_fn=ready, **options)
    arrivals = [(time.perf_counter(), copying) for _, copying in sender]
    spans = (end - start - copying for (start, _), (end, copying) in itertools.pairwise(arrivals))
    return max(0.0, statistics.median(spans))


def _pin_seconds(loader: Any, batch: Any) -> float:
    """One thread pins every batch, however many workers there are. The first time allocates."""
    if not (loader.pin_memory and loader.num_workers and torch.cuda.is_initialized()):  # type: ignore[no-untyped-call]
        return 0
    threads, spans = torch.get_num_threads(), []
    torch.set_num_threads(1)  # as that thread does
    for _ in range(_PINNINGS):
        began = time.perf_counter()
        pin_memory(batch)  # type: ignore[no-untyped-call]
        spans.append(time.perf_counter() - began)
    torch.set_num_threads(threads)
    return min(spans)
