"""The interpreter that workers run in, and the typed conversation with one of them."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Self, TypeVar

from pydantic import ValidationError

import imread_benchmark
from imread_benchmark.core.child import Child, ChildError, Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.core.errors import InputError

PACKAGE_DIRECTORY = Path(imread_benchmark.__file__).parent

R = TypeVar("R", bound=Record)


class WorkerError(ChildError):
    """The worker is alive, and says that a request failed."""


class _Reply(Record, Generic[R]):
    result: R | None = None
    error: str | None = None
    out_of_memory: bool = False
    paused: bool = False


def role_name(role: str) -> str:
    """`role` is `module:Class`, within `worker/` unless the module is named in full."""
    return role if role.startswith("imread_benchmark.") else f"imread_benchmark.worker.{role}"


@dataclass
class Worker:
    child: Child
    allowance: float
    """Seconds left. Only the time that it is at work counts, not the time that it waits."""

    def call(self, method: str, reply: type[R], **arguments: object) -> R:
        self.send(method, **arguments)
        return self.receive(reply)

    def send(self, method: str, descriptors: Sequence[int] = (), /, **arguments: object) -> None:
        self.child.send({"method": method, **arguments}, self.allowance, descriptors)

    def receive(self, reply: type[R]) -> R:
        try:
            line = self.child.receive()
        finally:
            self.allowance = self.child.seconds_left
        try:
            answer = _Reply[reply].model_validate_json(line)  # type: ignore[valid-type]
        except ValidationError as error:
            raise ChildError(f"gave an answer that makes no sense: {line[:200]!r}") from error
        result: R | None = answer.result
        if result is None:
            cause = answer.error or "no answer"
            raise WorkerError(cause, out_of_memory=answer.out_of_memory, paused=answer.paused)
        return result


@dataclass(frozen=True)
class Interpreter:
    python: Path
    variables: Mapping[str, str]

    @classmethod
    def find(cls, python: Path | None, flag: str = "--worker-python") -> Self:
        if python is None:
            return cls(Path(sys.executable), dict(os.environ))
        program = python / "bin" / "python" if python.is_dir() else python
        # Path() has dropped the "./" of "./python", and which() would search PATH for it.
        found = shutil.which(program.absolute() if program.exists() else program)
        if found is None:
            fix = f"give {flag} the interpreter itself, such as .venv/bin/python"
            raise InputError(f"{python}: no such program", fix)
        # Not resolved: a virtual environment's python is a link that leads out of it.
        return cls(Path(found).absolute(), dict(os.environ))

    def isolated(self) -> Self:
        """Seeing only what is installed in it."""
        variables = {k: v for k, v in self.variables.items() if k != "PYTHONPATH"}
        return type(self)(self.python, variables)

    def with_bytecode_cache(self, directory: Path) -> Self:
        """Without bytecode, every fresh process would compile torch again."""
        variables = {k: v for k, v in self.variables.items() if k != "PYTHONDONTWRITEBYTECODE"}
        return type(self)(self.python, variables | {"PYTHONPYCACHEPREFIX": str(directory)})

    def start(self, supervisor: Supervisor, role: str, log: Path, allowance: float) -> Worker:
        """Execute a fresh process."""
        boot = PACKAGE_DIRECTORY / "worker" / "boot.py"
        command = [str(self.python), "-X", "faulthandler", str(boot), role_name(role)]
        return Worker(supervisor.start(command, self.variables, log), allowance)
