"""The process beside a job: it hands out the cache, watches memory and disk, and sums up."""

import contextlib
import json
import os
import selectors
import signal
import socket
import time
from pathlib import Path
from typing import Any

from imread_benchmark.speedups.cache import Cache
from imread_benchmark.speedups.link import MESSAGE_BYTES, Settings, is_same_user
from imread_benchmark.speedups.space import Space
from imread_benchmark.speedups.speedup import BOARD_BYTES, say
from imread_benchmark.speedups.summary import Summary
from imread_benchmark.speedups.system.kernel import kernel_text

_TICK_SECONDS, _FIRST_SECONDS = 0.05, 60


class Keeper:
    def __init__(self, listener: socket.socket, settings: Settings) -> None:
        self._listener, self._selector = listener, selectors.DefaultSelector()
        self._selector.register(listener, selectors.EVENT_READ)
        self._space, self._cache = Space.find(settings.cache_gb), None
        self._summary = Summary(self._space.budget)
        self._board = os.memfd_create("imread-benchmark-board")
        os.ftruncate(self._board, BOARD_BYTES)
        try:
            self._cache = Cache.create(self._space) if self._space.budget else None
        except OSError as error:
            self._summary.budget = 0
            say(f"warning: no cache could be made in {self._space.folder}: {error.strerror}")
        self._owners: set[int] = set()
        self._has_summed_up = False

    def run(self) -> None:
        # A scheduler signals every process of a job, whose script may go on to save its state.
        for number in (
            signal.SIGINT,
            signal.SIGTERM,
            signal.SIGHUP,
            signal.SIGUSR1,
            signal.SIGUSR2,
        ):
            signal.signal(number, signal.SIG_IGN)
        self._serve(_FIRST_SECONDS)
        while self._owners or len(self._selector.get_map()) > 1:
            tick = time.monotonic() + _TICK_SECONDS
            while (left := tick - time.monotonic()) > 0:
                self._serve(left)
            self._owners = set(filter(_is_running, self._owners))
            self._watch_space()
        self._sum_up()

    def _serve(self, timeout: float) -> bool:
        ready: list[Any] = [key.fileobj for key, _ in self._selector.select(timeout)]
        for connection in ready:
            if connection is self._listener:
                if is_same_user(new := connection.accept()[0]):
                    new.setblocking(False)
                    self._selector.register(new, selectors.EVENT_READ)
            elif connection.fileno() >= 0:
                self._read(connection)
        return bool(ready)

    def _read(self, connection: socket.socket) -> None:
        with contextlib.suppress(BlockingIOError):
            with contextlib.suppress(ConnectionError):
                if text := connection.recv(MESSAGE_BYTES):
                    self._answer(connection, json.loads(text))
                    return
            self._selector.unregister(connection)
            connection.close()

    def _answer(self, connection: socket.socket, message: dict[str, Any]) -> None:
        if message["kind"] == "hello":
            self._owners |= {message["owner"]} - {None}
            self._summary.has_met_torch |= message["has_torch"]
            files = self._cache.descriptors if self._cache else ()
            socket.send_fds(connection, [b" "], [self._board, *files])
        elif message["kind"] == "news":
            self._summary.add(message)
        else:
            if self._owners == {message["pid"]}:
                while self._serve(0):
                    pass
                self._sum_up()
            self._owners.discard(message["pid"])
            if connection.fileno() >= 0:
                connection.send(b" ")

    def _watch_space(self) -> None:
        cache, summary = self._cache, self._summary
        while cache and (used := cache.used):
            summary.cached = max(summary.cached, used)
            if not (short := self._space.shortage(used)):
                break
            if not summary.shortage:
                say(f"warning: {short} is running short, so the cache is letting go")
            summary.shortage = short
            cache.let_go()
        if cache and cache.has_let_go:
            summary.shortage = summary.shortage or "the disk"

    def _sum_up(self) -> None:
        if not self._has_summed_up:
            self._has_summed_up = True
            self._watch_space()
            for line in self._summary.lines():
                say(line)
            os.dup2(1, 2)  # whoever reads the job's output must not wait for us


def _is_running(pid: int) -> bool:
    return kernel_text(Path(f"/proc/{pid}/stat")).rpartition(") ")[2][:1] not in ("", "Z")
