"""Start a worker as the fork of a parent that has done its slow imports once."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from imread_benchmark.core.child import CancelledError, ChildError, Ends, Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.decoders.registry import Adapter
from imread_benchmark.environments.interpreter import Interpreter, R, Worker, WorkerError, role_name

CAN_FORK = sys.platform == "linux"
"""macOS's system libraries may crash in a fork."""
_PARENT = "parent:Parent"
_ALWAYS_IMPORTED = ("imread_benchmark.worker.harness",)
_ALLOWANCE_SECONDS = 180
_POLL_SECONDS = 0.002


class _Forked(Record):
    pid: int
    leads_a_group: bool


class _Status(Record):
    status: int | None


def slow_imports(adapter: Adapter) -> tuple[str, ...]:
    """What a parent may import for this decoder. Any other library is imported by each run."""
    if not adapter.contract.imports_torch:
        return ()
    # Another's library may use torch's threads while it is imported, and a fork then hangs.
    return ("torch", adapter.contract.module) if adapter.is_built_in else ("torch",)


@dataclass
class Parent:
    worker: Worker
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_alive(self) -> bool:
        return not (self.worker.child.closed or self.worker.child.has_ended)

    def call(
        self, method: str, reply: type[R], files: Sequence[int] = (), **arguments: object
    ) -> R:
        """Any thread may ask."""
        with self._lock:
            if self.worker.child.closed:
                raise ChildError("lost the process that forks it")
            try:
                self.worker.allowance = _ALLOWANCE_SECONDS
                self.worker.send(method, files, **arguments)
                return self.worker.receive(reply)
            except WorkerError:
                raise
            except BaseException:
                self.worker.child.close()  # its answer may still be on the way
                raise

    def fork(self, role: str, ends: Ends) -> "_Fork":
        forked = self.call("fork", _Forked, ends[:3], role=role_name(role), group=ends.group)
        return _Fork(forked.pid, self, forked.leads_a_group)


@dataclass
class _Fork:
    """A process that only its parent can wait for."""

    pid: int
    parent: Parent
    leads_a_group: bool
    status: int | None = None

    def poll(self) -> int | None:
        if self.status is None:
            try:
                self.status = self.parent.call("status", _Status, pid=self.pid).status
            except (ChildError, CancelledError):
                self.kill()
                self.status = -signal.SIGKILL
        return self.status

    def wait(self, timeout: float | None = None) -> int:
        began = time.monotonic()
        while (status := self.poll()) is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired("a fork", timeout)
            time.sleep(_POLL_SECONDS)
        return status

    def kill(self) -> None:
        if self.status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class Parents:
    """One for each interpreter and list of imports. Each is a fork of that with one import fewer.

    The forks of a parent share its addresses and its hash seed. So a parent with no slow import
    serves one supervisor only, and only the others last as long as `lasting`.
    """

    def __init__(self, lasting: Supervisor) -> None:
        self._lasting = lasting
        self._parents: dict[Hashable, Parent] = {}
        self._starting: dict[Hashable, threading.Lock] = {}
        self.script: Parent | None = None
        """A user's script that `profile` has stopped."""

    def fork_script(self, supervisor: Supervisor, role: str, log: Path, allowance: float) -> Worker:
        assert self.script
        return Worker(supervisor.launch(partial(self.script.fork, role), log), allowance)

    def start(
        self,
        interpreter: Interpreter,
        imports: Sequence[str],
        supervisor: Supervisor,
        role: str,
        log: Path,
        allowance: float,
    ) -> Worker:
        """As `Interpreter.start`. It raises `ChildError` if an import kills or hangs the parent."""
        parent = self._parent(interpreter, tuple(dict.fromkeys(imports)), supervisor, log)
        return Worker(supervisor.launch(partial(parent.fork, role), log), allowance)

    def _parent(
        self, interpreter: Interpreter, imports: tuple[str, ...], asker: Supervisor, log: Path
    ) -> Parent:
        owner = self._lasting if imports else asker
        key = owner, interpreter.python, imports
        with self._starting.setdefault(key, threading.Lock()):
            if (known := self._parents.get(key)) and known.is_alive:
                return known
            if imports[1:]:
                fork = partial(self._parent(interpreter, imports[:-1], asker, log).fork, _PARENT)
                parent = Parent(Worker(owner.launch(fork, log), 0))
            else:
                parent = Parent(interpreter.start(owner, _PARENT, log, 0))
            with asker.waiting_for(parent.worker.child):
                parent.call("load", Record, modules=[*_ALWAYS_IMPORTED, *imports])
            self._parents[key] = parent
            return parent


Starter = Callable[[Supervisor, str, Path, float], Worker]


def starter(interpreter: Interpreter, parents: Parents | None, imports: Sequence[str]) -> Starter:
    """What starts a worker: a fork, or without `parents`, a newly executed process."""
    return partial(parents.start, interpreter, imports) if parents else interpreter.start
