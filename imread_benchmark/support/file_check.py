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


class FileFacts(Record):
    refusal: str | None = None
    """Why the file is not one picture."""
    damage: str | None = None
    is_ordinary: bool = True


class PixelVerdict(Record):
    violation: str | None


@dataclass
class FileCheck:
    """It judges where a worker's own Pillow cannot: on odd files, and in another environment."""

    supervisor: Supervisor
    scratch: Path
    _worker: Worker | None = None

    @property
    def file(self) -> Path:
        """A decoder's process leaves the pixels that are to be judged here."""
        return self.scratch / "pixels.npy"

    def inspect(self, place: Mapping[str, object], seconds: float) -> FileFacts:
        return self._ask("inspect", FileFacts, seconds, place) or FileFacts()

    def judge(self, place: Mapping[str, object], seconds: float) -> PixelVerdict | None:
        """None if it cannot read the item itself."""
        verdict = self._ask("judge", PixelVerdict, seconds, {**place, "kept": str(self.file)})
        self.file.unlink()
        return verdict

    def close(self) -> None:
        if self._worker:
            self._worker.child.close()
            self._worker = None

    def _ask(
        self, method: str, reply: type[R], seconds: float, arguments: Mapping[str, object]
    ) -> R | None:
        if self._worker is None:
            own, log = Interpreter.find(None), self.scratch / "log"
            self._worker = own.start(self.supervisor, "file_check:FileCheck", log, 0)
        self._worker.allowance = seconds + _START_SECONDS
        try:
            return self._worker.call(method, reply, **arguments)
        except ChildError as error:
            if not isinstance(error, WorkerError):
                self.close()
            return None


@contextmanager
def open_file_check(supervisor: Supervisor) -> Iterator[FileCheck]:
    """Its process starts with the first question."""
    with tempfile.TemporaryDirectory() as scratch:
        file_check = FileCheck(supervisor, Path(scratch))
        try:
            yield file_check
        finally:
            file_check.close()
