"""Read images in the order in which they are stored, and shuffle them as far as that allows."""

import glob
import os
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.listing import is_hidden, walk

BUFFER_IMAGES, BUFFER_BYTES = 1000, 256 * 2**20
"""The most that a worker holds, still encoded, to draw the next image from."""


class StoredImage(NamedTuple):
    where: str
    data: bytes
    label: int | None


class Stream(ABC):
    """It holds only paths, so it can be pickled."""

    pieces: Sequence[Any]
    """What is read from start to end: shards, or row groups."""

    @abstractmethod
    def read(self, piece: Any) -> Iterator[StoredImage]: ...

    def class_names(self) -> list[str]:
        """By their numbers. Empty if the files do not name them."""
        return []


def files_of(roots: Sequence[str], suffixes: tuple[str, ...]) -> list[str]:
    """Each root is a file, a folder of such files, or a pattern with `*`."""
    paths = []
    for root in roots:
        if os.path.isdir(root):
            below = (path for name, path in walk(root, {}) if not is_hidden(name))
            found = [path for path in below if path.lower().endswith(suffixes)]
        else:
            found = [root] if os.path.isfile(root) else glob.glob(root)
        if not found:
            fix = "give such a file, their folder, or a pattern with *"
            raise LayoutError(f"{root}: no {suffixes[0]} file is there", fix)
        paths += sorted(found)
    return paths


def shuffled_share(stream: Stream, seed: int, worker: int, workers: int) -> Iterator[StoredImage]:
    """One worker's part of an epoch. With one seed, the workers give each image once."""
    pieces = random.Random(seed).sample(stream.pieces, len(stream.pieces))
    images: Iterable[StoredImage]
    if len(pieces) >= workers:
        images = chain.from_iterable(map(stream.read, pieces[worker::workers]))
    else:  # so that none is idle, the workers that share a piece take its images in turn
        turn, place = divmod(worker, len(pieces))
        sharing = len(range(place, workers, len(pieces)))
        images = islice(stream.read(pieces[place]), turn, None, sharing)
    return _through_buffer(images, random.Random(f"{seed} {worker}"))


def _through_buffer(images: Iterable[StoredImage], draw: random.Random) -> Iterator[StoredImage]:
    held, size = [], 0
    for image in images:
        held.append(image)
        size += len(image.data)
        while len(held) >= BUFFER_IMAGES or size > BUFFER_BYTES:
            drawn = held.pop(draw.randrange(len(held)))
            size -= len(drawn.data)
            yield drawn
    while held:
        yield held.pop(draw.randrange(len(held)))
