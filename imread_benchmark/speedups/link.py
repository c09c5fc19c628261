"""A job's settings, and each process's connection to the keeper of its cache and its counts."""

import contextlib
import hashlib
import json
import mmap
import os
import socket
import struct
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from imread_benchmark.speedups.cache import FILES, Cache, identity_of
from imread_benchmark.speedups.speedup import job

VARIABLE = "IMREAD_BENCHMARK_APPLY"
MESSAGE_BYTES = 2**16
_HERE = Path(__file__).parent
START, SITE = str(_HERE / "start.py"), str(_HERE.parent / "profile" / "script" / "site")
_RANK = ("LOCAL_RANK", "SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID")
_JOB = ("SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE", "MASTER_ADDR", "MASTER_PORT")
_STARTING_SECONDS, _ENDING_SECONDS = 60, 5


@dataclass(frozen=True)
class Settings:
    name: str
    """Of the keeper's socket, which is no file."""
    version: str
    cache_gb: float | None
    accepts_other_pixels: bool

    @classmethod
    def new(cls, cache_gb: float | None = None, accepts_other_pixels: bool = False) -> "Settings":
        """Ranks that a launcher starts one by one, each under `apply`, get the same name."""
        is_rank = any(name in os.environ for name in _RANK)
        launch = [os.environ[name] for name in _JOB if name in os.environ] or os.getppid()
        version = code_version()
        name = _digest((os.getuid(), version, cache_gb, launch if is_rank else os.urandom(16)))
        return cls(name, version, cache_gb, accepts_other_pixels)

    @classmethod
    def of_this_job(cls) -> "Settings | None":
        return cls(**json.loads(os.environ[VARIABLE])) if VARIABLE in os.environ else None

    @property
    def variables(self) -> dict[str, str]:
        """With these, every Python that a command starts joins the job."""
        paths = os.pathsep.join(filter(None, (SITE, os.environ.get("PYTHONPATH"))))
        return {"PYTHONPATH": paths, VARIABLE: json.dumps(asdict(self))}


def code_version() -> str:
    files = sorted(p for p in _HERE.rglob("*") if p.suffix in (".py", ".c", ".h"))
    return _digest([hashlib.sha256(file.read_bytes()).digest() for file in files])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


class Link:
    """The keeper lives for as long as its owners do, or any process has a link. Forks share one."""

    def __init__(self, settings: Settings, *, owns: bool = False) -> None:
        address = f"\0imread-benchmark-{settings.name}"
        self._owns = _start_keeper(address, settings) or owns
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(_STARTING_SECONDS)
        self._socket.connect(address)
        if not is_same_user(self._socket):
            raise PermissionError("another user holds the job's socket")
        self._identity = identity_of(self._socket.fileno())
        self._send(kind="hello", owner=os.getpid() if self._owns else None, has_torch=not owns)
        if not (descriptors := socket.recv_fds(self._socket, 1, FILES + 2)[1]):
            raise ConnectionError("the job's keeper has ended")
        board, *files = descriptors
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        self.board = memoryview(mmap.mmap(board, 0)).cast("q")
        os.close(board)
        self.cache = Cache(files) if files else None
        self._socket.setblocking(False)

    def report(self, waited: float = 0, timed: float = 0, has_loaded: bool = False) -> None:
        counts = [[*key, count] for key, count in list(job.counts.items())]
        try:
            self._send(
                kind="news", counts=counts, waited=waited, timed=timed, has_loaded=has_loaded
            )
            job.counts.clear()
        except BlockingIOError:  # the counts go with the next
            pass
        except OSError:  # nobody watches the memory and the disk any more
            if self.cache and not self.cache.has_let_go:
                while self.cache.let_go():
                    pass

    def end(self, waited: float, timed: float) -> None:
        """If this is the command itself, the summary comes before the shell's next prompt."""
        self.report(waited, timed)
        with contextlib.suppress(OSError):
            self._send(kind="end", pid=os.getpid())
            self._socket.settimeout(_ENDING_SECONDS)
            self._socket.recv(1)

    def _send(self, **message: object) -> None:
        if identity_of(self._socket.fileno()) != self._identity:
            raise ConnectionError("the script has closed it")
        self._socket.send(json.dumps(message).encode(), socket.MSG_NOSIGNAL)


def is_same_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


def _start_keeper(address: str, settings: Settings) -> bool:
    """Unless there is one. It is nobody's child, and gets no signal of the terminal's."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        try:
            listener.bind(address)
        except OSError:
            return False
        listener.listen(1024)
        subprocess.run(
            [sys.executable, "-I", "-S", START, "keep", str(listener.fileno())],
            env=os.environ | settings.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
            check=True,
        )
        return True
