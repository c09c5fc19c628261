"""Ask `formats/` about a file, in a child of our own interpreter, since a library may crash."""

from collections.abc import Mapping

from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.environments.interpreter import Interpreter, R, Worker, WorkerError

_START_SECONDS = 30


class FileFacts(Record):
    refusal: str | None = None
    """Why the file is not one picture."""
    damage: str | None = None
    is_ordinary: bool = True


class PixelVerdict(Record):
    violation: str | None


class FileCheck:
    """It judges where a worker's own Pillow cannot: on odd files, and in another environment."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._worker: Worker | None = None  # started by the first question
        self.file = supervisor.scratch() / "pixels.npy"
        """A decoder's process leaves the pixels that are to be judged here."""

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
            interpreter, log = Interpreter.find(None), self.file.with_name("log")
            self._worker = interpreter.start(self._supervisor, "file_check:FileCheck", log, 0)
        self._worker.allowance = seconds + _START_SECONDS
        try:
            return self._worker.call(method, reply, **arguments)
        except ChildError as error:
            if not isinstance(error, WorkerError):
                self.close()
            return None
