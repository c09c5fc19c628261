"""The link from a script's processes to `profile`: a folder, since launchers close other pipes."""

import json
import os
import subprocess
import threading
from dataclasses import dataclass
from typing import BinaryIO, NoReturn

VARIABLE = "IMREAD_BENCHMARK_PROFILE"
EVENTS, ALIVE, TAKEN, PARENT = "events", "alive", "taken", "parent"
"""JSON lines; a named pipe that the guard holds; a mark that one process has begun; a socket."""
ORDERS, STOP, DRAIN = "orders", b"s", b"d"
"""A file to which `profile` adds a byte: to stop the script, or to skip the prefetched batches."""


@dataclass(frozen=True)
class Link:
    """`VARIABLE` holds it as JSON."""

    folder: str
    cores: int
    searches: bool
    loader: int | None
    step_seconds: float | None

    def tell(self, kind: str, **facts: object) -> None:
        with self.open_events() as events:
            events.write(event(kind, **facts))

    def open_events(self) -> BinaryIO:
        """Each opening waits for the guard, so the steps use one that stays open."""
        return open(os.path.join(self.folder, EVENTS), "ab", buffering=0)

    def take(self) -> bool:
        """Whether this is the first process to ask."""
        try:
            os.mkdir(os.path.join(self.folder, TAKEN))
        except FileExistsError:
            return False
        return True

    def end_with_profile(self) -> None:
        """For the leader of a new process group, as each rank of torchrun is."""
        alive = os.open(os.path.join(self.folder, ALIVE), os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(alive, True)
        # In the background, so that the shell is no child of the script's.
        shell = "exec 3<&0; (read _ <&3; kill -s KILL 0) &"
        quiet = subprocess.DEVNULL
        subprocess.run(
            ["/bin/sh", "-c", shell], stdin=alive, stdout=quiet, stderr=quiet, check=True
        )
        os.close(alive)


def event(kind: str, **facts: object) -> bytes:
    return json.dumps({"kind": kind, **facts}).encode() + b"\n"


def wait_to_be_killed() -> NoReturn:
    """An exception or an exit would run the script's `finally` and `atexit`, which may save."""
    while True:
        threading.Event().wait()
