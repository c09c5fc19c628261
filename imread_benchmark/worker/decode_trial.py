"""The trial of `decode-memory`: from bytes in memory to finished pixels."""

from imread_benchmark.worker.items import ContractError, Item, verify
from imread_benchmark.worker.subject import Subject
from imread_benchmark.worker.trial import Trial


class DecodeTrial(Trial):
    def __init__(self, subject: Subject, items: list[Item], _seed: int) -> None:
        self._decode = subject.open()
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

    def check_pixels(self) -> None:
        for item in self._items:
            verify(item, self._decode(item.data))
