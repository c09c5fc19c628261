"""What is wrong with a script's loader. Each fault is a warning with its fix."""

import gc
import itertools
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from torch.utils.data import DistributedSampler

from imread_benchmark.profile.script.repeats import compare_streams, repeated_draws
from imread_benchmark.profile.script.sources import used_names
from imread_benchmark.profile.script.stages import TO_FLOATS, Cost
from imread_benchmark.profile.script.trials import is_iterable, leaves, length_of, sampler_of

if TYPE_CHECKING:
    from imread_benchmark.profile.script.loaders import Watched

Fault = tuple[str, str, str]
"""Its kind, what was seen, and the fix."""

_THREADS_A_CORE, _FEWEST_ABANDONED = 2, 3
_MANY_OBJECTS, _COPIED_BYTES, _PAGE_BYTES = 10_000, 50 * 2**20, 4096
_COSTLY_SHARE, _LITTLE_USED = 0.15, 0.25
_SECONDS_A_FLOAT = 12e-9
"""Several times what it takes to convert one value."""
_NESTED_BYTES = 3000
_OPENS_ARCHIVE = re.compile(r"zipfile\.ZipFile|tarfile\.TarFile\.open|h5py\..*\.File|lmdb\.open")


@dataclass
class Seen:
    """By one worker, while it loaded."""

    costs: dict[Cost, float]
    """Seconds a sample."""
    sample_count: int
    batch: Any
    batch_size: int
    was_shared: bool
    threads: int
    decoded_values: float
    """For one sample."""
    was_clipped: bool
    copied_bytes: int

    @property
    def images(self) -> list[Any]:
        return [leaf for leaf in leaves(self.batch) if getattr(leaf, "ndim", 0) > 2]

    @property
    def sample_bytes(self) -> float:
        return sum(getattr(x, "nbytes", 0) for x in leaves(self.batch)) / self.batch_size

    @property
    def delivered_values(self) -> float:
        return sum(math.prod(images.shape) for images in self.images) / self.batch_size

    @property
    def used_share(self) -> float | None:
        return self.delivered_values / self.decoded_values if self.decoded_values else None

    def seconds(self, is_wanted: Callable[[Cost], object] = bool) -> float:
        return sum(seconds for cost, seconds in self.costs.items() if is_wanted(cost))

    def share(self, is_wanted: Callable[[Cost], object]) -> float:
        return self.seconds(is_wanted) / (self.seconds() or 1)


def find(loader: Any, watched: "Watched", seen: Seen, cores: int) -> Iterator[Fault]:
    yield from _loop(loader, watched, seen)
    if loader.num_workers:
        yield from _streams(loader) if is_iterable(loader) else _draws(loader, seen.seconds())
        if seen.copied_bytes > _COPIED_BYTES:
            size = f"about {round(seen.copied_bytes / 2**20, -1):,.0f} MiB"
            message = f"The Dataset holds {size} of Python objects, which each worker will copy."
            yield "worker-memory", message, "Keep paths and labels in NumPy arrays."
    yield from _order(loader)
    yield from _costly_calls(loader, seen)
    if seen.threads > 1 and (total := loader.num_workers * seen.threads) > _THREADS_A_CORE * cores:
        yield (
            "too-many-threads",
            f"Each worker runs {seen.threads} threads: {total} in all, on {cores} cores.",
            "Call cv2.setNumThreads(0) in a worker_init_fn, and set OMP_NUM_THREADS=1.",
        )
    if any(str(images.dtype).endswith("float64") for images in seen.images):
        message = "Batches are float64, which is twice the bytes of float32."
        yield "float64-batches", message, "Convert with .astype(np.float32) before any arithmetic."
    if seen.was_clipped:
        message = "Pillow's convert() clips 16-bit images, so they come out nearly white."
        yield "clipped-16-bit", message, "Scale them first: np.asarray(image) >> 8."


def _loop(loader: Any, watched: "Watched", seen: Seen) -> Iterator[Fault]:
    if watched.abandoned >= _FEWEST_ABANDONED:
        yield (
            "iterator-each-step",
            "Each step makes a new iterator, which starts the epoch again, with any workers.",
            "Call iter(loader) once, before the loop, and next() on that.",
        )
    if watched.is_cycled:
        size = seen.sample_bytes * (length_of(loader) or 0) * (loader.batch_size or seen.batch_size)
        kept = f" ({size / 2**20:,.0f} MiB)" if size > 2**20 else ""
        yield (
            "cycled-loader",
            f"itertools.cycle keeps every batch in memory{kept}, and then replays the first "
            "epoch, with the same order and augmentation.",
            "Use a generator in its place: `while True: yield from loader`.",
        )


def _draws(loader: Any, sample_seconds: float) -> Iterator[Fault]:
    if not (who := repeated_draws(loader, sample_seconds)):
        return
    fix = (
        "Seed the Dataset's own generator in a worker_init_fn, from torch.initial_seed(). "
        "For Albumentations, call the Compose's set_random_seed there."
    )
    if loader.worker_init_fn and not repeated_draws(loader, sample_seconds, with_init=False):
        name = getattr(
            getattr(loader.worker_init_fn, "func", loader.worker_init_fn), "__name__", ""
        )
        fix = (
            f"The cause is the loader's worker_init_fn ({name or 'an object'}), which replaces "
            "torch's seeds. Remove it, or take its seed from torch.initial_seed()."
        )
    message = (
        f"Every {' and every '.join(who)} makes the same random draws, so augmentations repeat."
    )
    yield "repeated-random-draws", message, fix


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


def _costly_calls(loader: Any, seen: Seen) -> Iterator[Fault]:
    if (share := seen.share(lambda c: _OPENS_ARCHIVE.fullmatch(c.function))) > _COSTLY_SHARE:
        message = f"Each sample opens its archive again, which takes {share:.0%} of its time."
        yield "archive-reopened", message, "Open it at its first use in each worker, and keep it."
    columns = _nested_columns(getattr(loader.dataset, "dataset", loader.dataset))
    if columns and seen.share(lambda c: c.function.startswith("datasets.")) > _COSTLY_SHARE:
        yield (
            "nested-lists",
            f"The column `{columns[0]}` holds pixels as nested lists, which are slow to convert.",
            "Keep the images as they are, and transform them in with_transform, not in map.",
        )

    def converts(cost: Cost) -> bool:
        return cost.stage in (TO_FLOATS, "ToTensor", "ToDtype", "ConvertImageDtype", "ToFloat")

    is_whole = seen.seconds(converts) > _SECONDS_A_FLOAT * seen.delivered_values
    used, share = seen.used_share, seen.share(converts)
    if used and used < _LITTLE_USED and is_whole and share > _COSTLY_SHARE:
        yield (
            "floats-before-crop",
            f"Whole images are converted to floats, which takes {share:.0%} of a sample's time, "
            f"and only {used:.1%} of each is used.",
            "Crop first.",
        )


def _nested_columns(dataset: Any) -> list[str]:
    """Of a Hugging Face Dataset."""
    if not type(dataset).__module__.startswith("datasets.arrow_dataset"):
        return []
    table = dataset.data
    nested = (field.name for field in table.schema if str(field.type).count("list<") > 1)
    return [name for name in nested if table.column(name).nbytes > _NESTED_BYTES * len(table)]


def copied_bytes(dataset: Any) -> int:
    """Reading a Python object writes to it, so each worker ends up with a copy of its page."""
    return sum(map(_object_bytes, {id(x): x for x in _collections_in(dataset, 3)}.values()))


def _collections_in(owner: Any, depth: int) -> Iterator[Collection[Any]]:
    for value in getattr(owner, "__dict__", {}).values() if depth else ():
        is_collection = isinstance(value, list | tuple | dict | set)
        if is_collection and len(value) >= _MANY_OBJECTS:
            yield value
        elif not isinstance(value, type | ModuleType):
            for inner in value if isinstance(value, list | tuple) else [value]:
                yield from _collections_in(inner, depth - 1)


def _object_bytes(values: Collection[Any]) -> int:
    """From a hundred of them. An object that two of those share does not count."""
    every = values.items() if isinstance(values, dict) else ((value,) for value in values)
    some = [_reached(parts) for parts in itertools.islice(every, 0, None, len(values) // 100)]
    owners = Counter(itertools.chain.from_iterable(some))
    own = (x for reached in some for key, x in reached.items() if owners[key] == 1)
    return sum(min(sys.getsizeof(x), _PAGE_BYTES) for x in own) * len(values) // len(some)


def _reached(parts: Collection[Any]) -> dict[int, Any]:
    found: dict[int, Any] = {}
    while parts and len(found) < _MANY_OBJECTS:
        some = itertools.islice(parts, _MANY_OBJECTS)
        new = {id(x): x for x in some if not isinstance(x, type | ModuleType | FunctionType)}
        parts = gc.get_referents(*(new[key] for key in new.keys() - found.keys()))
        found |= new
    return found
