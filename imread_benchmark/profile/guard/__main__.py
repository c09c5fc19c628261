"""The process between `profile` and the script. It outlives both, to kill the one and to undo.

It reads an `Order` from its input, and ends the script once that input closes, as it does however
`profile` ends. Its output is a line of JSON with the `Outcome`.
"""

import contextlib
import ctypes
import errno
import json
import os
import select
import shutil
import signal
import socket
import sys
import time
from dataclasses import asdict
from pathlib import Path

import psutil

from imread_benchmark.core.child import start_sentinel
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.profile.guard import calls, seccomp
from imread_benchmark.profile.guard.answer import UNGUARDED, Guard
from imread_benchmark.profile.guard.keeping import Keeping, Outcome
from imread_benchmark.profile.guard.order import Order
from imread_benchmark.profile.script.link import EVENTS, Link

_TICK_SECONDS = 0.05
_DYING_SECONDS = 30
_SET_CHILD_SUBREAPER = 36
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def main() -> None:
    order = Order(**json.loads(sys.stdin.buffer.readline()))
    link, guard, refusal = Link(**order.link), None, None
    signalled, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    for number in _ENDING:
        signal.signal(number, lambda *_: None)
    if sys.platform == "linux":  # a daemon of the script's then stays our descendant
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    with Path(link.folder, EVENTS).open("rb") as events, start_sentinel() as sentinel:
        try:
            script, connection = _start(order, sentinel.pid)
            guard = _guard(order, link, connection) if order.keeping else None
            _serve(guard, link, script, [sys.stdin.fileno(), signalled.fileno()])
        except BenchmarkError as error:
            refusal = [error.message, error.fix]
        finally:
            _kill_all(sentinel.pid)
            caches = [
                c for line in events if b'"caches"' in line for c in json.loads(line)["caches"]
            ]
            outcome = guard.undo([*order.caches, *caches]) if guard else Outcome()
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    try:
        os.write(1, b" ")
    except BrokenPipeError:  # `profile` was killed
        shutil.rmtree(link.folder, ignore_errors=True)
        sys.stderr.writelines(f"imread-benchmark: {line}\n" for line in outcome.lines)
    else:
        print(json.dumps({"outcome": asdict(outcome), "refusal": refusal}))


def _start(order: Order, group: int) -> tuple[int, socket.socket]:
    """Not by `Popen`, which would wait for an `execve` that waits for us."""
    ours, other_end = socket.socketpair()
    if pid := os.fork():
        other_end.close()
        return pid, ours
    try:
        os.setpgid(0, group)
        log = os.open(order.log, os.O_WRONLY | os.O_APPEND)
        for target, source in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
            os.dup2(source, target)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
            signal.signal(number, signal.SIG_DFL)
        if order.keeping:
            socket.send_fds(other_end, [b" "], [seccomp.install(calls.trapped(), calls.ABSENT)])
        os.execvpe(order.command[0], order.command, order.environment)
    except OSError as error:
        other_end.send(str(error.strerror).encode())
        os.write(2, os.fsencode(f"{order.command[0]}: {error.strerror}\n"))
    finally:
        os._exit(126)


def _guard(order: Order, link: Link, connection: socket.socket) -> Guard:
    assert order.keeping
    cause, descriptors, _, _ = socket.recv_fds(connection, 1024, 1)
    if not descriptors:
        raise _cannot_guard(f"seccomp: {cause.decode()}")
    keeping = Keeping(order.keeping)
    try:
        return Guard(seccomp.Listener(descriptors[0]), keeping, (link.folder, order.log))
    except OSError as error:
        keeping.close()
        raise _cannot_guard(str(error.strerror)) from error


def _cannot_guard(cause: str) -> BenchmarkError:
    return BenchmarkError(f"your files cannot be guarded on this system ({cause})", UNGUARDED)


def _serve(guard: Guard | None, link: Link, script: int, endings: list[int]) -> None:
    poll, tick = select.poll(), 0.0
    for descriptor in (*endings, *([guard.listener.descriptor] if guard else [])):
        poll.register(descriptor, select.POLLIN)
    while True:
        for descriptor, event in poll.poll(_TICK_SECONDS * 1000):
            if descriptor in endings:
                return
            if guard and event & select.POLLIN:
                try:
                    guard.answer_next()
                except OSError as error:
                    is_old = error.errno == errno.EINVAL
                    raise _cannot_guard("it needs Linux 5.5" if is_old else str(error)) from error
            elif event & select.POLLHUP:  # its last process has ended
                poll.unregister(descriptor)
        if time.monotonic() > tick:
            tick = time.monotonic() + _TICK_SECONDS
            if guard:
                guard.journal.others.listen()
            if (status := _reap().get(script)) is not None:
                link.tell("exited", status=os.waitstatus_to_exitcode(status))


def _reap() -> dict[int, int]:
    statuses = {}
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = ended[1]
    return statuses


def _kill_all(sentinel: int) -> None:
    """All are stopped before any is killed, or a launcher would tell the rest to save.

    The sentinel stays awake, to end its group if we are killed meanwhile.
    """
    deadline = time.monotonic() + _DYING_SECONDS
    while time.monotonic() < deadline:
        if not (
            tree := [p for p in psutil.Process().children(recursive=True) if p.pid != sentinel]
        ):
            break
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for member in tree:
                with contextlib.suppress(psutil.Error):
                    member.send_signal(number)
        time.sleep(0.005)
        _reap()


if __name__ == "__main__":
    main()
