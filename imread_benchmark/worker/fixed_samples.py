"""ImageFolder's samples under some speed-ups, which are compared with its own on the same draws."""

import multiprocessing
import zlib
from functools import partial
from typing import Any

import numpy as np
import torch

from imread_benchmark.speedups import interceptor, kernels, session
from imread_benchmark.speedups.speedup import PassOn
from imread_benchmark.worker.disk_samples import DiskSamples
from imread_benchmark.worker.items import ContractError


class FixedSamples(DiskSamples):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._checksums = multiprocessing.RawArray("q", [-1] * len(self.items))
        self._switch_on()

    def start_worker(self) -> None:
        super().start_worker()
        self._switch_on()  # it need not be a fork

    def verified(self, position: int) -> object:
        return self._with_class(self._as_before(position))

    def probe(self, worker_index: int | None) -> dict[str, object]:
        self._check_acting()
        return super().probe(worker_index)

    def _switch_on(self) -> None:
        session.start(self.pipeline.decoding.fix_names)

    def _check_acting(self) -> None:
        """Or the run would bear the name of a speed-up that it has not timed."""
        for name in self.pipeline.decoding.fix_names:
            speedup = interceptor.speedups()[name]
            try:
                if speedup.needs_kernels:
                    kernels.library()
            except PassOn as cause:
                raise ContractError(f"{name}: {cause}") from None
            if not speedup.is_on:
                raise ContractError(f"{name} has turned itself off; the run's log says why")

    def report(self) -> dict[str, object]:
        """Not earlier, since whole images would change how glibc serves the parts."""
        self._check_acting()
        errors = []
        for position, index in enumerate(self._indices):
            name = f"{self.pipeline.transforms}-{index}"
            original = self._shared(name, partial(self._original, index))
            errors.append(float(np.mean((_image(self._as_before(position)) - original) ** 2)))
        differs = self.pipeline.may_change_pixels or any(errors)
        return {"squared_errors": errors if differs else None}

    def _original(self, index: int) -> Any:
        return _image(_seeded(self._delivered, index))

    def _as_before(self, position: int) -> Any:
        """So the pixels that are compared are those that workers gave, before and after timing."""
        with interceptor.loading():
            sample = _seeded(self._delivered, self._indices[position])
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
