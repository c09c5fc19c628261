"""What is wrong with a script's loader. Each fault is a warning with its fix."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from torch.utils.data import DistributedSampler

from imread_benchmark.script.repeats import compare_streams, repeated_draws
from imread_benchmark.script.sources import used_names
from imread_benchmark.script.trials import is_iterable, leaves, length_of, sampler_of

Fault = tuple[str, str, str]
"""Its kind, what was seen, and the fix."""

_RESTART_SHARE = 0.1
_THREADS_A_CORE = 2
_LONG_LIST, _COPIED_BYTES = 10_000, 50 * 2**20


def find(
    loader: Any, seen: dict[str, Any], step_seconds: float | None, cores: int
) -> Iterator[Fault]:
    """`seen` is what one worker saw while it loaded, and how long the workers took to start."""
    if loader.num_workers:
        yield from _streams(loader) if is_iterable(loader) else _draws(loader)
        yield from _restarts(loader, seen["restart_seconds"], step_seconds)
        yield from _copied_lists(loader)
    yield from _order(loader)
    if (threads := loader.num_workers * seen["threads"]) > _THREADS_A_CORE * cores and seen[
        "threads"
    ] > 1:
        yield (
            "too-many-threads",
            f"Each worker runs {seen['threads']} threads: {threads} in all, on {cores} cores.",
            "Call cv2.setNumThreads(0) in a worker_init_fn, and set OMP_NUM_THREADS=1.",
        )
    images = (leaf for leaf in leaves(seen["batch"]) if getattr(leaf, "ndim", 0) > 2)
    if any(str(leaf.dtype).endswith("float64") for leaf in images):
        message = "Batches are float64, which is twice the bytes of float32."
        yield "float64-batches", message, "Convert with .astype(np.float32) before any arithmetic."
    if seen["clipped"]:
        message = "Pillow's convert() clips 16-bit images, so they come out nearly white."
        yield "clipped-16-bit", message, "Scale them first: np.asarray(image) >> 8."


def _draws(loader: Any) -> Iterator[Fault]:
    if who := repeated_draws(loader):
        yield (
            "repeated-random-draws",
            f"Every {who} makes the same random draws, so the augmentation repeats itself.",
            "Seed the Dataset's own generator in a worker_init_fn, from torch.initial_seed(). "
            "For Albumentations, call the Compose's set_random_seed there.",
        )


def _streams(loader: Any) -> Iterator[Fault]:
    if loader.num_workers < 2:
        return
    streams = compare_streams(loader)
    if streams.are_the_same:
        message = (
            f"Every worker gives the same samples, so an epoch has each {loader.num_workers} times."
        )
        yield "duplicate-samples", message, "Split them by torch.utils.data.get_worker_info()."
    if streams.idle_workers:
        message = f"{streams.idle_workers} of {loader.num_workers} workers give no samples."
        yield "idle-workers", message, "Use at least as many shards as workers."


def _order(loader: Any) -> Iterator[Fault]:
    samplers = loader.sampler, sampler_of(loader)
    needs_it = any(isinstance(one, DistributedSampler) and one.shuffle for one in samplers)
    is_hugging_faces = type(loader.dataset).__module__.startswith("datasets.")
    needs_it |= is_hugging_faces and is_iterable(loader) and "shuffle" in used_names()
    if needs_it and not any(
        n.startswith(("set_", "_set_")) and n.endswith("_epoch") for n in used_names()
    ):
        message = "The script never calls set_epoch, so every epoch has the same order."
        yield (
            "same-order",
            message,
            "Call set_epoch(epoch) on the sampler or the stream before each.",
        )


def _restarts(loader: Any, seconds: float, step_seconds: float | None) -> Iterator[Fault]:
    if not (seconds and step_seconds and (length := length_of(loader))):
        return
    if (share := seconds / (seconds + length * step_seconds)) > _RESTART_SHARE:
        message = f"Workers start again for each epoch, which takes {share:.0%} of so short a one."
        fix = f"With persistent_workers=True, an epoch would be {1 / (1 - share):.2f}x as fast."
        yield "workers-restart", message, fix


def _copied_lists(loader: Any) -> Iterator[Fault]:
    """Reading a Python object writes to it, so each worker ends up with a copy of its page."""
    size = sum(map(_list_bytes, {id(x): x for x in _lists_in(loader.dataset, depth=3)}.values()))
    if size > _COPIED_BYTES:
        message = (
            f"The Dataset's Python lists take {size / 2**20:,.0f} MiB, which each worker will copy."
        )
        yield "worker-memory", message, "Keep paths and labels in NumPy arrays."


def _lists_in(owner: Any, depth: int) -> Iterator[list[Any]]:
    for value in getattr(owner, "__dict__", {}).values() if depth else ():
        if isinstance(value, list) and len(value) >= _LONG_LIST:
            yield value
        elif not isinstance(value, type | ModuleType):
            for inner in value if isinstance(value, list) else [value]:
                yield from _lists_in(inner, depth - 1)


def _list_bytes(values: list[Any]) -> int:
    """From a hundred of them. An object that they share counts once."""
    some = values[:: len(values) // 100]
    objects = {id(x): x for value in some for x in (value, *leaves(value))}
    return sum(map(sys.getsizeof, objects.values())) * len(values) // len(some)
