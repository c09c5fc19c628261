"""The trial of `decode-memory`: from bytes in memory to finished pixels."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from imread_benchmark.worker.items import ContractError, Item, verify
from imread_benchmark.worker.trial import Trial
from imread_benchmark.worker.under_test import DecoderUnderTest


class DecodeTrial(Trial):
    def __init__(self, under_test: DecoderUnderTest, items: list[Item], _seed: int) -> None:
        self._decode = under_test.open()
        self._items = items
        self._turn: list[bytes] = []
        self._expected = 0

    def run(self) -> None:
        decode = self._decode
        produced = 0
        for data in self._turn:
            produced += decode(data).size
        if produced != self._expected:
            raise ContractError(f"gave {produced} values while timed, not {self._expected}")

    def prepare(self, start: int, count: int) -> None:
        items, length = self._items, len(self._items)
        turn = range(start, start + count)
        self._turn = [items[i % length].data for i in turn]
        self._expected = sum(3 * items[i % length].height * items[i % length].width for i in turn)

    def validate(self) -> None:
        for item in self._items:
            verify(item, self._decode(item.data))

    recheck = validate


class CheckedDecodeTrial(Trial):
    """It checks the very pixels that were timed, so no image is decoded only to be checked."""

    def __init__(
        self, under_test: DecoderUnderTest, items: list[Item], _seed: int, *, warm_up: list[int]
    ) -> None:
        self._decode = under_test.open()
        self._items = items
        self._turn = [items[position] for position in warm_up]
        self.now: Callable[[], int] = time.perf_counter_ns

    def run(self) -> None:
        decode, now, modules = self._decode, self.now, sys.modules
        for item in self._turn:
            began, imported = now(), len(modules)
            pixels = decode(item.data)
            if len(modules) != imported:  # as at Pillow's first EXIF: that is warm-up, so again
                del pixels
                self.checking_nanoseconds += now() - began
                pixels = decode(item.data)
            began = now()
            verify(item, pixels)
            self.checking_nanoseconds += now() - began
            del pixels  # on the clock, and before the next decode, as in `DecodeTrial`

    def prepare(self, start: int, count: int) -> None:
        self._turn = [self._items[i % len(self._items)] for i in range(start, start + count)]

    def validate(self) -> None:
        self.run()

    def recheck(self) -> None:
        """Nothing was timed unchecked."""

    def flow(self, now: Callable[[], int], start: int, lap: int) -> "DecodeFlow":
        self.now = now
        self.prepare(start, lap)
        return DecodeFlow(self)


@dataclass
class DecodeFlow:
    trial: CheckedDecodeTrial

    def run(self, least_nanoseconds: float) -> tuple[int, int]:
        trial, laps, nanoseconds = self.trial, 0, 0
        began = trial.now() - trial.checking_nanoseconds
        while not laps or nanoseconds < least_nanoseconds:
            trial.run()
            laps, nanoseconds = laps + 1, trial.now() - trial.checking_nanoseconds - began
        return laps, nanoseconds

    def stop(self) -> dict[str, object]:
        return {}
