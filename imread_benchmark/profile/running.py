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
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import psutil

from imread_benchmark.core.child import Ends, Supervisor
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.secrets import masked
from imread_benchmark.core.text import path_text
from imread_benchmark.environments.interpreter import Worker
from imread_benchmark.environments.parents import Parent
from imread_benchmark.profile.guard.answer import UNGUARDED
from imread_benchmark.profile.guard.calls import NUMBERS
from imread_benchmark.profile.guard.keeping import Outcome, unfinished
from imread_benchmark.profile.guard.order import Order
from imread_benchmark.profile.script.caches import cache_folders
from imread_benchmark.profile.script.link import ALIVE, EVENTS, ORDERS, PARENT, VARIABLE, Link
from imread_benchmark.speedups.link import SITE

KEEPING = "profile-files"
_GUARD = "imread_benchmark.profile.guard"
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
    guard: "subprocess.Popen[bytes]"
    """The parent of the command's process."""
    log: Path
    _events: Any
    _orders: Any
    _listener: socket.socket
    _unfinished: bytes = field(default=b"", init=False)
    files: Outcome = field(default_factory=Outcome, init=False)
    """What became of its changes, once it has ended."""

    def news(self) -> list[dict[str, Any]]:
        *lines, self._unfinished = (self._unfinished + self._events.read()).split(b"\n")
        return list(map(json.loads, lines))

    def order(self, order: bytes) -> None:
        self._orders.write(order)

    def cpu_seconds(self) -> float:
        """Of all its processes so far."""
        seconds, guard = 0.0, psutil.Process(self.guard.pid)
        for process in (guard, *guard.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
        return seconds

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
            for process in psutil.Process(self.guard.pid).children(recursive=True):
                is_lost = SITE not in process.environ().get("PYTHONPATH", "")
                if is_lost and any("libtorch" in one.path for one in process.memory_maps()):
                    return True
        return False

    def end(self, progress: Progress, *, has_failed: bool) -> None:
        """Raises the reason if the guard has stopped the script, in place of what followed."""
        said = self.guard.communicate()[0]
        with contextlib.suppress(OSError):  # many scripts print their arguments
            self.log.write_bytes(os.fsencode(masked(os.fsdecode(self.log.read_bytes()))))
        if self.guard.returncode:
            where = path_text(self.log.with_name(KEEPING))
            raise BenchmarkError("the script's guard has died", f"any originals are in {where}")
        report = json.loads(said)
        self.files = Outcome(**report["outcome"])
        if has_failed or report["refusal"]:  # there will be no answer to say it
            for line in self.files.lines:
                progress.note(line)
        if report["refusal"]:
            raise BenchmarkError(*report["refusal"])

    @property
    def last_lines(self) -> list[str]:
        """A progress bar's redrawings count as lines."""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 2**14))
            return list(filter(str.strip, log.read().decode(errors="replace").splitlines()))[
                -_LAST_LINES:
            ]


def hooked_environment() -> dict[str, str]:
    paths = os.pathsep.join(filter(None, (SITE, os.environ.get("PYTHONPATH"))))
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
def running(
    command: Sequence[str], link: Link, log: Path, progress: Progress, *, guards: bool
) -> Iterator[Running]:
    """Afterwards no process of it is left, none has run a handler, and its changes are undone."""
    folder, keeping = Path(link.folder), log.with_name(KEEPING)
    if guards and not (sys.platform == "linux" and os.uname().machine in NUMBERS):
        raise BenchmarkError("your files can be guarded only on Linux, x86-64 or Arm", UNGUARDED)
    for journal in unfinished(keeping):
        progress.note(
            f"warning: an earlier profile was killed with its guard. {path_text(journal)} lists "
            "what its script changed, and where the originals are. Delete it once they are back."
        )
    variables = {"PYTHONUNBUFFERED": "1", VARIABLE: json.dumps(asdict(link))}
    if guards:  # the steps would go into a real run, which nothing here can undo
        variables["WANDB_MODE"] = os.environ.get("WANDB_MODE", "offline")
    order = Order(
        command=list(command),
        environment=hooked_environment() | variables,
        link=asdict(link),
        log=str(log),
        keeping=str(keeping) if guards else None,
        caches=cache_folders(),
    )
    log.write_bytes(b"")
    os.mkfifo(folder / ALIVE)
    with (
        open(folder / ALIVE, "r+b", buffering=0) as alive,
        socket.create_server(str(folder / PARENT), family=socket.AF_UNIX) as listener,
        open(folder / EVENTS, "x+b", buffering=0) as events,
        open(folder / ORDERS, "xb", buffering=0) as orders,
        subprocess.Popen(
            [sys.executable, "-P", "-m", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[alive.fileno()],
            process_group=0,
        ) as guard,
    ):
        script = Running(guard, log, events, orders, listener)
        temporary, tempfile.tempdir = tempfile.tempdir, link.folder  # the guard clears it for us
        try:
            assert guard.stdin
            guard.stdin.write(json.dumps(order._asdict()).encode() + b"\n")
            guard.stdin.flush()
            yield script
        except BaseException:
            script.end(progress, has_failed=True)
            raise
        finally:
            tempfile.tempdir = temporary
        script.end(progress, has_failed=False)
