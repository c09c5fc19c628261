"""The one way to run a child: in a process group of its own, which cannot outlive us.

A child reads JSON lines from a pipe and answers on a socket. What it prints goes to its log.
"""

import contextlib
import json
import os
import selectors
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, Self, TypeVar

import psutil

# The leader of each group is a shell that waits on a pipe which only we hold. However we end,
# SIGKILL included, the pipe closes and the shell kills the group, even a child hung in C code.
_SENTINEL = ("/bin/sh", "-c", 'read _; kill -s KILL -- "$@"', "sentinel")
_POLL_SECONDS = 0.25
_LONGEST_STOP_SECONDS = 300

T = TypeVar("T")
R = TypeVar("R")


class ChildError(Exception):
    """A child died, hung or reported a failure."""

    def __init__(
        self,
        cause: str,
        *,
        timed_out: bool = False,
        out_of_memory: bool = False,
        paused: bool = False,
    ) -> None:
        super().__init__(cause)
        self.timed_out = timed_out
        self.out_of_memory = out_of_memory
        self.paused = paused
        """A signal stopped it, which says nothing of its work."""


class CancelledError(Exception):
    """We ended the child ourselves; it did nothing wrong."""


class Ends(NamedTuple):
    """What a new process is given: three descriptors, and the process group to join."""

    requests: int
    replies: int
    log: int
    group: int


class Process(Protocol):
    """As `Popen` is. Its status is negative for a signal."""

    pid: int

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...

    def kill(self) -> None: ...


Launch = Callable[[Ends], Process]


def start_sentinel(groups: Iterable[int] = (0,)) -> "subprocess.Popen[bytes]":
    """A shell that kills these groups once we have ended. The group 0 is its own."""
    quiet, command = subprocess.DEVNULL, [*_SENTINEL, *(str(-group) for group in groups)]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, process_group=0
    )


def _execute(command: Sequence[str], environment: Mapping[str, str], ends: Ends) -> Process:
    return subprocess.Popen(
        [*command, str(ends.requests), str(ends.replies)],
        stdin=subprocess.DEVNULL,
        stdout=ends.log,
        stderr=subprocess.STDOUT,
        env=environment,
        pass_fds=(ends.requests, ends.replies),
        process_group=ends.group,
    )


def run_program(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    """Run a third-party program, which speaks no JSON, to its end."""
    with start_sentinel() as sentinel:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            process_group=sentinel.pid,
            text=True,
            errors="replace",
            check=False,
        )


class Child:
    def __init__(self, launch: Launch, log: Path) -> None:
        self._cancelled = False
        self.seconds_left = 0.0
        """Of the last request's timeout. Time in which it or we are stopped does not count."""
        with contextlib.ExitStack() as kept, contextlib.ExitStack() as passed:
            self._sentinel = kept.enter_context(start_sentinel())
            requests, self._requests = os.pipe()
            passed.callback(os.close, requests)
            kept.callback(os.close, self._requests)
            self._replies, replies = socket.socketpair()
            passed.enter_context(replies)
            kept.enter_context(self._replies)
            written = passed.enter_context(log.open("ab"))
            self.group = self._sentinel.pid
            self._process = launch(Ends(requests, replies.fileno(), written.fileno(), self.group))
            if getattr(self._process, "leads_a_group", False):  # in a session that ours is not in
                self.group = self._process.pid
                kept.enter_context(start_sentinel([self.group]))
            self._resources = kept.pop_all()
        os.set_blocking(self._requests, False)

    def send(
        self, request: Mapping[str, object], timeout: float, descriptors: Sequence[int] = ()
    ) -> None:
        """Open files go the other way along the socket, and the request says how many."""
        self.seconds_left = timeout
        try:
            if descriptors:
                socket.send_fds(self._replies, [b" "], descriptors)
                request = {**request, "descriptors": len(descriptors)}
            unsent = memoryview(json.dumps(request).encode() + b"\n")
            while unsent:
                self._wait(self._requests, selectors.EVENT_WRITE)
                unsent = unsent[os.write(self._requests, unsent) :]
        except ConnectionError:
            raise self._ended() from None

    def receive(self) -> bytes:
        """Wait for the one line of reply."""
        reply = bytearray()
        while not reply.endswith(b"\n"):
            self._wait(self._replies.fileno(), selectors.EVENT_READ)
            data = b""
            with contextlib.suppress(ConnectionError):
                data = self._replies.recv(1 << 16)
            if not data:
                raise self._ended()
            reply += data
        return bytes(reply)

    def answers_within(self, seconds: float) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            self.seconds_left -= seconds
            return bool(selector.select(seconds))

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def signal(self, number: int) -> None:
        """To the whole group."""
        # Until the sentinel is reaped, its ID cannot have passed to a stranger.
        if not self.closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.group, number)

    def wait_for_exit(self, timeout: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)

    def cancel(self) -> None:
        """Kill the group. Safe from any thread: whoever waits on the child is woken."""
        self._cancelled = True
        self.signal(signal.SIGKILL)
        self._process.kill()

    def close(self) -> None:
        self.cancel()
        self._process.wait()
        self._resources.close()

    @property
    def closed(self) -> bool:
        return self._sentinel.returncode is not None

    def _wait(self, descriptor: int, event: int) -> None:
        stopped_seconds = 0.0
        with selectors.PollSelector() as selector:
            selector.register(descriptor, event)
            while True:
                began = time.monotonic()
                is_ready = selector.select(min(_POLL_SECONDS, self.seconds_left))
                waited = min(time.monotonic() - began, 2 * _POLL_SECONDS)  # or we were stopped
                if not is_ready and self._is_stopped():
                    stopped_seconds += waited
                else:
                    self.seconds_left -= waited
                if is_ready:
                    return
                # A dead child's forked workers hold its pipes open, so its end must be polled for.
                if self.has_ended and not selector.select(0):
                    raise self._ended()
                if self.seconds_left <= 0 or stopped_seconds > _LONGEST_STOP_SECONDS:
                    if self._is_stopped(or_a_descendant=True):
                        raise ChildError("was stopped by a signal, and not continued", paused=True)
                    raise ChildError("gave no answer in time", timed_out=True)

    def _is_stopped(self, *, or_a_descendant: bool = False) -> bool:
        with contextlib.suppress(psutil.Error):
            child = psutil.Process(self._process.pid)
            tree = [child, *child.children(recursive=True)] if or_a_descendant else [child]
            return any(process.status() == psutil.STATUS_STOPPED for process in tree)
        return False

    def _ended(self) -> Exception:
        self.wait_for_exit(5)
        status = self._process.poll()
        if self._cancelled:
            return CancelledError()
        if status is None:
            return ChildError("closed its pipe")
        if status == -signal.SIGKILL:
            cause = "was killed by SIGKILL, most often the kernel's answer to running out of memory"
            return ChildError(cause, out_of_memory=True)
        if status < 0:
            names = {known.value: known.name for known in signal.Signals}
            return ChildError(f"died of {names.get(-status, f'signal {-status}')}")
        return ChildError(f"exited with status {status}")


class Supervisor:
    """Owns children, so that none outlives the `with` block, whichever thread started it."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._folders = contextlib.ExitStack()
        self._lock = threading.Lock()
        self._cancelled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._folders:
            self._cancel()
            for child in self._children:
                child.close()

    def scratch(self) -> Path:
        """A new folder for children to write in. It is removed once they have all ended."""
        return Path(self._folders.enter_context(tempfile.TemporaryDirectory()))

    def start(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> Child:
        """Execute `command`, with the numbers of its pipe and its socket as its last arguments."""
        return self.launch(partial(_execute, command, environment), log)

    def launch(self, launch: Launch, log: Path) -> Child:
        with self._lock:
            if self._cancelled:
                raise CancelledError
            child = Child(launch, log)
            self._children = [*(other for other in self._children if not other.closed), child]
            return child

    @contextlib.contextmanager
    def waiting_for(self, child: Child) -> Iterator[None]:
        """While we wait for another supervisor's child, whatever cancels ours cancels it too."""
        with self._lock:
            if self._cancelled:
                raise CancelledError
            self._children = [*self._children, child]
        try:
            yield
        finally:
            with self._lock:
                self._children = [other for other in self._children if other is not child]

    def map(self, function: Callable[[T], R], values: Iterable[T], at_once: int) -> list[R]:
        """Do untimed work with children side by side. An error or a signal stops all of it."""
        pool = ThreadPoolExecutor(at_once)
        try:
            return list(pool.map(function, values))
        except BaseException:
            self._cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for child in self._children:
                child.cancel()
