"""Ask `formats/` about a file, in a child of our own interpreter, since a library may crash."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.environments.interpreter import Interpreter, Worker, WorkerError

R = TypeVar("R", bound=Record)
_START_SECONDS = 30


class Inspection(Record):
    refusal: str | None = None
    """Why the file is not one picture."""
    damage: str | None = None
    is_ordinary: bool = True


class Ruling(Record):
    violation: str | None


@dataclass
class Referee:
    """It judges where a worker's own Pillow cannot: on odd files, and in another environment."""

    supervisor: Supervisor
    scratch: Path
    _worker: Worker | None = None

    @property
    def file(self) -> Path:
        """A decoder's process leaves the pixels that are to be judged here."""
        return self.scratch / "pixels.npy"

    def inspect(self, place: Mapping[str, object], seconds: float) -> Inspection:
        return self._ask("inspect", Inspection, seconds, place) or Inspection()

    def judge(self, place: Mapping[str, object], seconds: float) -> Ruling | None:
        """None if it cannot read the item itself."""
        ruling = self._ask("judge", Ruling, seconds, {**place, "kept": str(self.file)})
        self.file.unlink()
        return ruling

    def close(self) -> None:
        if self._worker:
            self._worker.child.close()
            self._worker = None

    def _ask(
        self, method: str, reply: type[R], seconds: float, arguments: Mapping[str, object]
    ) -> R | None:
        if self._worker is None:
            own, log = Interpreter.find(None), self.scratch / "log"
            self._worker = own.start(self.supervisor, "referee:Referee", log, 0)
        self._worker.allowance = seconds + _START_SECONDS
        try:
            return self._worker.call(method, reply, **arguments)
        except ChildError as error:
            if not isinstance(error, WorkerError):
                self.close()
            return None


@contextmanager
def open_referee(supervisor: Supervisor) -> Iterator[Referee]:
    """Its process starts with the first question."""
    with tempfile.TemporaryDirectory() as scratch:
        referee = Referee(supervisor, Path(scratch))
        try:
            yield referee
        finally:
            referee.close()
