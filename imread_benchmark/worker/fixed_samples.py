"""ImageFolder's samples with some changes, which are compared with its own under the same draws."""

import multiprocessing
import zlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from imread_benchmark.pipeline.fix.catalogue import CHANGES, DECODE, functions_of
from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.loader import FastDataset, fetch
from imread_benchmark.worker.disk_samples import DiskSamples, Reopened
from imread_benchmark.worker.items import ContractError
from imread_benchmark.worker.samples import Verified


class FixedSamples(DiskSamples):
    """A sample is only its key. `stack` loads a batch's together, as a DataLoader does."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        names = self.pipeline.decoding.fix_names
        changes = Changes(**functions_of(name for name in names if name != DECODE))
        if DECODE in names:
            changes = replace(changes, decode=Reopened(self.subject))
        self._faster = FastDataset(self._delivered, changes)
        self._collate = changes.buffers(default_collate) if changes.buffers else default_collate
        self._is_exact = all(name == DECODE or CHANGES[name].keeps_pixels for name in names)
        self._checksums = multiprocessing.RawArray("q", [-1] * len(self.items))

    def sample(self, index: int) -> object:
        return index

    def verified(self, position: int) -> object:
        return Verified(position)

    def stack(self, samples: list[Any]) -> Any:
        if isinstance(samples[0], Verified):
            loaded = [self._as_before(key.position) for key in samples]
        else:
            loaded = fetch(self._faster, samples)
        return self._collate(loaded)

    def report(self) -> dict[str, object]:
        """Not earlier, since whole images would change how glibc serves the parts."""
        errors = []
        for position, index in enumerate(self._indices):
            name = f"{self.pipeline.transforms}-{index}"
            theirs = self._shared(name, partial(self._original, index))
            errors.append(float(np.mean((_image(self._as_before(position)) - theirs) ** 2)))
        return {"squared_errors": None if self._is_exact and not any(errors) else errors}

    def _original(self, index: int) -> Any:
        return _image(_seeded(self._delivered, index))

    def _as_before(self, position: int) -> Any:
        """So the pixels that are compared are those that workers gave, before and after timing."""
        sample = _seeded(self._faster, self._indices[position])
        found = zlib.crc32(_image(sample).tobytes())
        if self._checksums[position] not in (-1, found):
            raise ContractError(f"{self.items[position].name}: other pixels than before")
        self._checksums[position] = found
        return sample


def _seeded(dataset: Any, index: int) -> Any:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(index)
        return dataset[index]


def _image(sample: Any) -> Any:
    return np.asarray(sample[0] if isinstance(sample, tuple) else sample)
