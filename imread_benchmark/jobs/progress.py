"""Progress on stderr: a bar with the time left on a terminal, plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich import progress as bars

from imread_benchmark.core.progress import Progress
from imread_benchmark.report.console import line, make_console

_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_LINES = 5


class ConsoleProgress(Progress):
    def __init__(self) -> None:
        self.console = make_console(stderr=True)
        # No refresh thread: it would draw while a run is timed.
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[state]}", markup=False),
            console=self.console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not self.console.is_terminal,
        )
        self._task = self._bars.add_task("starting", total=None, state="")
        self._total = self._done = 0
        self._last_drawn = 0.0
        self._first: tuple[float, int] | None = None
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self._bars.stop()

    def stage(self, description: str, total: int | None = None) -> None:
        self._total, self._done = total or 0, 0
        self._first, self._last_line = None, time.monotonic()
        self._bars.reset(self._task, total=total or 1, description=description, state="")
        if not self.console.is_terminal:
            line(self.console, description)

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        self._total = max(self._total, self._done)  # it may be an estimate
        now = time.monotonic()
        self._first = first_time, first_done = self._first or (now, self._done)
        if now - self._last_drawn < _SECONDS_BETWEEN_FRAMES:
            return
        self._last_drawn = now
        # From the first step on: that one may have paid for imports which the rest will not.
        steps = self._done - first_done
        left = steps and (now - first_time) / steps * (self._total - self._done)
        state = f"{self._done} of {self._total}" + (
            f", about {_duration(left)} left" if left else ""
        )
        self._bars.update(self._task, completed=self._done, state=state, refresh=True)
        if not self.console.is_terminal and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            line(self.console, f"  {state}")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The bar would draw over what goes to stdout."""
        self.__exit__()
        yield
        self.__enter__()

    def note(self, text: str) -> None:
        line(self.console, text)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
