"""Measure a stopped script's loader: its stages, its pace beside a sleep, and its faults."""

import contextlib
import itertools
import os
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, cast
from unittest import mock

import torch
from torch.utils.data import DataLoader

from imread_benchmark.script import faults
from imread_benchmark.script.link import Link
from imread_benchmark.script.stages import Stopwatch
from imread_benchmark.script.trials import endless, leaves, restart_seconds, sample_count

HAND_OVER = "hand-over"
_SECONDS = 1.5
_FEWEST_ROUNDS = 2
_HAND_OVERS = 12


def examine(
    loader: Any, steps: dict[str, Any] | None, skipped: int, link: Link
) -> dict[str, object]:
    """`steps` are the script's own. Where they were too few to show a wait, a sleep stands in."""
    step_seconds = link.step_seconds
    skipped += loader.num_workers * (loader.prefetch_factor or 0)
    with _watching_for_clipping() as clipped:
        costs, seen = _stage_costs(loader, skipped, clipped)
    if loader.num_workers:
        costs["stages"][HAND_OVER] = (
            _hand_over_seconds(seen["batch"], was_shared=seen["shared"]) / seen["count"]
        )
    wait: dict[str, Any] | None = None
    if steps and not step_seconds and steps["wait_seconds"] is not None:
        wait = steps | {"basis": "steps"}
    elif sleep := step_seconds or (steps and steps["compute_seconds"]):
        wait = _beside_a_sleep(loader, skipped, sleep) | {
            "basis": "given" if step_seconds else "timed"
        }
    costs["restart_seconds"] = seen["restart_seconds"] = restart_seconds(loader)
    step = wait["compute_seconds"] + wait["wait_seconds"] if wait else None
    return {**costs, "wait": wait, "faults": list(faults.find(loader, seen, step, link.cores))}


def _stage_costs(
    loader: Any, skipped: int, clipped: list[None]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """In one real worker, if the script has any. Returns the costs, and what else was seen."""
    watch, sent = Stopwatch(loader.collate_fn), itertools.count()

    def collate(samples: Any) -> dict[str, Any]:
        batch = watch.collate(samples)
        return {
            "tallies": watch.take(),
            "count": sample_count(loader, samples),
            "batch": None if next(sent) else batch,  # sending it would disturb the next
            "shared": all(x.is_shared() for x in leaves(batch) if hasattr(x, "is_shared")),
            "clipped": bool(clipped),
            "threads": _native_threads(),
        }

    gets_signals = threading.current_thread() is threading.main_thread()
    workers = 1 if loader.num_workers or not gets_signals else 0
    if not workers:
        watch.start()
    try:
        batches = iter(
            endless(loader, skipped, workers=workers, collate=collate, start_worker=watch.start)
        )
        first = next(batches)  # it has paid for lazy imports
        reports, began = [next(batches)], time.perf_counter()
        while time.perf_counter() - began < _SECONDS:
            reports.append(next(batches))
    finally:
        watch.stop()
    count = sum(report["count"] for report in reports)
    stages, lines = (sum((r["tallies"][side] for r in reports), Counter[str]()) for side in (0, 1))
    costs = {
        "sample_count": count,
        "stages": {name: seconds / count for name, seconds in stages.items()},
        "lines": {line: seconds / count for line, seconds in lines.most_common(10)},
    }
    return costs, reports[-1] | {"batch": first["batch"], "count": first["count"]}


@contextlib.contextmanager
def _watching_for_clipping() -> Iterator[list[None]]:
    """The list gets an entry when Pillow converts a 16-bit image to 8 bits, which clips it."""
    seen: list[None] = []
    if not (pillow := sys.modules.get("PIL.Image")):
        yield seen
        return
    convert = pillow.Image.convert

    def watched(image: Any, mode: str | None = None, *others: Any, **options: Any) -> Any:
        if image.mode.startswith("I") and mode in ("RGB", "L") and image.getextrema()[1] > 255:
            seen.append(None)
        return convert(image, mode, *others, **options)

    with mock.patch.object(pillow.Image, "convert", watched):
        yield seen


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


def _beside_a_sleep(loader: Any, skipped: int, seconds: float) -> dict[str, Any]:
    """As the script's loop would go in a long epoch, over whole rounds of its workers."""
    size = max(loader.num_workers, 1)
    batches, count = iter(endless(loader, skipped, workers=loader.num_workers)), 0
    for _ in range(size):
        next(batches)
        time.sleep(seconds)
    began, waited = time.perf_counter(), 0.0
    while count < _FEWEST_ROUNDS * size or count % size or time.perf_counter() - began < _SECONDS:
        asked = time.perf_counter()
        next(batches)
        waited, count = waited + time.perf_counter() - asked, count + 1
        time.sleep(seconds)
    return {"count": count, "compute_seconds": seconds, "wait_seconds": waited / count}
