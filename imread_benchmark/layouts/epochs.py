"""Deal a stream's images to ranks and workers, and shuffle them as far as their order allows."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, cycle, islice

from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.streams import Span, StoredImage, Stream, naming_damage

BUFFER_IMAGES, BUFFER_BYTES = 1000, 256 * 2**20
"""The most that a worker holds, still encoded, to draw the next image from."""


class Epochs:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._spans = stream, stream.spans()

    def count(self) -> None:
        """Once, and before workers start if that can be: a shard may have to be read for it."""
        for place, span in enumerate(self._spans):
            if span.stop is None:
                with naming_damage(span.path):
                    stop = self._stream.image_count(span.path, span.part)
                self._spans[place] = span._replace(stop=stop)

    def share(
        self, seed: int, worker: int = 0, workers: int = 1, rank: int = 0, ranks: int = 1
    ) -> Iterator[StoredImage]:
        """One worker's part of an epoch. A rank's workers must have one seed; ranks need not."""
        spans = self._spans if ranks == 1 else self._of_rank(rank, ranks)
        spans = random.Random(seed).sample(spans, len(spans))
        read = self._stream.read
        images: Iterable[StoredImage]
        if ranks > 1:  # each worker ends on a batch of its own, so ranks must agree on their counts
            total = sum(map(_span_length, spans))
            own = _cut_spans(spans, total * worker // workers, total * (worker + 1) // workers)
            images = chain.from_iterable(map(read, own))
        elif len(spans) >= workers:
            images = chain.from_iterable(map(read, spans[worker::workers]))
        else:  # so that none is idle, the workers that share a span take its images in turn
            turn, place = divmod(worker, len(spans))
            sharing = len(range(place, workers, len(spans)))
            images = islice(read(spans[place]), turn, None, sharing)
        return _through_buffer(images, random.Random(f"{seed} {worker}"))

    def _of_rank(self, rank: int, ranks: int) -> list[Span]:
        """The same in every epoch, since ranks share no seed. The last goes round to the start."""
        self.count()
        if not (total := sum(map(_span_length, self._spans))):
            raise LayoutError(f"{self._stream.first}: has no image")
        each = -(-total // ranks)
        spans = random.Random(0).sample(self._spans, len(self._spans))
        return list(_cut_spans(cycle(spans), rank * each, (rank + 1) * each))


def _span_length(span: Span) -> int:
    assert span.stop is not None
    return span.stop - span.start


def _cut_spans(spans: Iterable[Span], start: int, stop: int) -> Iterator[Span]:
    """The images from `start` to `stop` of these spans, laid end to end."""
    for span in spans:
        if stop <= 0:
            break
        length = _span_length(span)
        if (first := max(start, 0)) < (last := min(stop, length)):
            yield span._replace(start=span.start + first, stop=span.start + last)
        start, stop = start - length, stop - length


def _through_buffer(images: Iterable[StoredImage], draw: random.Random) -> Iterator[StoredImage]:
    held, size = [], 0
    for image in images:
        held.append(image._replace(data=image.read()))
        size += len(held[-1].data)
        while len(held) >= BUFFER_IMAGES or size > BUFFER_BYTES:
            drawn = held.pop(draw.randrange(len(held)))
            size -= len(drawn.data)
            yield drawn
    while held:
        yield held.pop(draw.randrange(len(held)))
