"""Run the user's command with our hook in each Python that it starts, and end it without a word."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import psutil

from imread_benchmark.core.child import Ends, Supervisor, start_sentinel
from imread_benchmark.core.errors import InputError
from imread_benchmark.environments.interpreter import PACKAGE_DIRECTORY, Worker
from imread_benchmark.environments.parents import Parent
from imread_benchmark.script.link import ALIVE, EVENTS, PARENT, VARIABLE, Link

_SITE = str(PACKAGE_DIRECTORY / "script" / "site")
_LAST_LINES = 15
_CONNECTING_SECONDS = 60
_DEAF_FLAG = re.compile(r"-[bBdiOPqsuvx]*[IES]\w*")
"""With one of these, Python imports no sitecustomize from PYTHONPATH."""


@dataclass
class _Joined:
    """A process that `running` has started, and will end."""

    pid: int

    def poll(self) -> int | None:
        return None if psutil.pid_exists(self.pid) else -signal.SIGKILL

    def wait(self, timeout: float | None = None) -> int:
        return self.poll() or 0

    def kill(self) -> None:
        """Alone, its death would make a launcher tell the other ranks to save."""


@dataclass
class Running:
    process: "subprocess.Popen[bytes]"
    log: Path
    _events: Any
    _listener: socket.socket
    _unfinished: bytes = field(default=b"", init=False)

    def news(self) -> list[dict[str, Any]]:
        *lines, self._unfinished = (self._unfinished + self._events.read()).split(b"\n")
        return list(map(json.loads, lines))

    def as_parent(self, pid: int, supervisor: Supervisor) -> Parent:
        """The process of the script that has been profiled, from now on as a parent of runs."""

        def launch(ends: Ends) -> _Joined:
            self._listener.settimeout(_CONNECTING_SECONDS)
            with self._listener.accept()[0] as connection:
                socket.send_fds(connection, [b" "], ends[:2])
            return _Joined(pid)

        return Parent(Worker(supervisor.launch(launch, self.log), 0))

    def has_unwatched_torch(self) -> bool:
        """Whether one of its Pythons is importing torch, and has lost our PYTHONPATH."""
        with contextlib.suppress(psutil.Error, AttributeError):  # macOS lists no mappings
            top = psutil.Process(self.process.pid)
            for process in (top, *top.children(recursive=True)):
                is_lost = _SITE not in process.environ().get("PYTHONPATH", "")
                if is_lost and any("libtorch" in one.path for one in process.memory_maps()):
                    return True
        return False

    @property
    def last_lines(self) -> list[str]:
        """A progress bar's redrawings count as lines."""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 2**14))
            return list(filter(str.strip, log.read().decode(errors="replace").splitlines()))[
                -_LAST_LINES:
            ]


def hooked_environment() -> dict[str, str]:
    paths = os.pathsep.join(filter(None, (_SITE, os.environ.get("PYTHONPATH"))))
    return os.environ | {"PYTHONPATH": paths}


def check_command(command: Sequence[str]) -> None:
    if not shutil.which(command[0]):
        fix = "give the command as you type it, such as: profile -- python train.py"
        raise InputError(f"{command[0]}: no such program", fix)
    options = itertools.takewhile(
        lambda word: word.startswith("-") and word not in ("-c", "-m"), command[1:]
    )
    if Path(command[0]).name.startswith("python"):
        for flag in filter(_DEAF_FLAG.fullmatch, options):
            message = f"python {flag} ignores PYTHONPATH, by which the script is watched"
            raise InputError(message, f"leave out {flag}")


@contextlib.contextmanager
def running(command: Sequence[str], link: Link, log: Path) -> Iterator[Running]:
    """Afterwards no process of it is left, and none has run a handler."""
    folder = Path(link.folder)
    variables = {"PYTHONUNBUFFERED": "1", VARIABLE: json.dumps(asdict(link))}
    os.mkfifo(folder / ALIVE)
    with (
        open(folder / ALIVE, "r+b", buffering=0),
        socket.create_server(str(folder / PARENT), family=socket.AF_UNIX) as listener,
        open(folder / EVENTS, "x+b", buffering=0) as events,
        log.open("wb") as output,
        start_sentinel() as sentinel,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=hooked_environment() | variables,
            process_group=sentinel.pid,
        ) as process,
    ):
        try:
            yield Running(process, log, events, listener)
        finally:
            _end(process, sentinel.pid)


def _end(process: "subprocess.Popen[bytes]", group: int) -> None:
    """All are stopped before any is killed, or a launcher would tell the rest to save.

    The shell that leads the group stays awake, to end it if we are killed meanwhile.
    """
    tree: list[psutil.Process] = []
    with contextlib.suppress(psutil.Error):
        if process.returncode is None:  # or its ID may be a stranger's by now
            (top := psutil.Process(process.pid)).suspend()
            tree = [*top.children(recursive=True), top]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for member in tree:
            with contextlib.suppress(psutil.Error):
                member.send_signal(number)
    os.killpg(group, signal.SIGKILL)
