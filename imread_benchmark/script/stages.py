"""Where a sample's time goes. A timer interrupts the loading, and the stack says what it is doing.

Nothing of the pipeline is wrapped, so no stage is slowed more than another.
"""

import ast
import contextlib
import itertools
import linecache
import os
import re
import resource
import signal
import time
from collections import Counter
from functools import cache
from types import CodeType, FrameType
from typing import Any

from imread_benchmark import speedups
from imread_benchmark.script.sources import frames, is_users

READING, DECODING, COLLATING, OTHER = "reading", "decoding", "collating", "other code"
_TICK_SECONDS = 0.0005
_WRAPPERS = os.path.dirname(speedups.__file__)
"""Their frames would hide which function a line has called."""
_READS = re.compile(r"\b(open|read|read_bytes|read_file|readinto|fromfile|load|seek)\b")
_DECODES = re.compile(
    r"\b(im(read|decode)|decode_(image|jpeg|png|webp)|read_image|new_from_buffer)\b"
)
_PILLOW_DECODES = re.compile(r"/PIL/(ImageFile|\w+ImagePlugin)\.py$")
_READERS = re.compile(
    r"/(tarfile|zipfile|zipfile/__init__|gzip|pathlib|pathlib/\w+|h5py/.*|lib/\w*(npyio|format)\w*)\.py$"
)


class Stopwatch:
    """It runs in the process that loads. Its tallies are seconds."""

    def __init__(self, collate: Any) -> None:
        self._collate = collate
        self._stages: Counter[str] = Counter()
        self._lines: Counter[str] = Counter()
        self._ticks, self._last, self._is_on = 0, _blocked(), False

    def start(self) -> None:
        self._ticks = int(time.perf_counter() / _TICK_SECONDS)
        signal.signal(signal.SIGALRM, self._tick)
        signal.siginterrupt(signal.SIGALRM, False)
        self._is_on = True
        _await_tick()

    def stop(self) -> None:
        self._is_on = False
        signal.setitimer(signal.ITIMER_REAL, 0)

    def collate(self, samples: Any) -> Any:
        return self._collate(samples)

    def take(self) -> tuple[Counter[str], Counter[str]]:
        """Each stage's time since the last call, and each line's."""
        taken, self._stages, self._lines = (self._stages, self._lines), Counter(), Counter()
        return taken

    def _tick(self, _number: int, frame: FrameType | None) -> None:
        """A call into C puts this off until it returns, so all the ticks since then are its own."""
        if not self._is_on:
            return
        began, used = time.perf_counter(), time.thread_time()
        ticks, now = int(began / _TICK_SECONDS), _blocked()
        seconds = max(ticks - self._ticks, 0) * _TICK_SECONDS
        stack = [f for f in frames(frame) if not f.f_code.co_filename.startswith(_WRAPPERS)]
        fetching = list(itertools.takewhile(lambda f: not _is_fetch(f.f_code), stack))
        if len(fetching) < len(stack) and (stage := _stage(fetching)):
            # A decoder that reads its own file sleeps while the disk works.
            slept = min(now[1] - self._last[1], seconds) if now[0] > self._last[0] else 0
            for_disk = max(slept, 0) if stage == DECODING else 0
            self._stages.update({READING: for_disk})
            self._stages.update({stage: seconds - for_disk})
            if line := next((f for f in fetching if is_users(f.f_code.co_filename)), None):
                self._lines.update({_place(line.f_code.co_filename, _line_of(line)): seconds})
        # Our own work is nobody's. Time without a core in here is still the stage's.
        self._ticks, self._last = int((began + time.thread_time() - used) / _TICK_SECONDS), now
        _await_tick()


def _await_tick() -> None:
    """One at a time: a timer that repeats would starve the loading whenever a tick is slow."""
    left = _TICK_SECONDS - time.perf_counter() % _TICK_SECONDS
    signal.setitimer(signal.ITIMER_REAL, max(left, 1e-6))


def _blocked() -> tuple[int, float]:
    """How often this process has slept, and a clock that runs only while it has no core."""
    return resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_nvcsw, time.perf_counter() - time.process_time()


def _line_of(frame: FrameType) -> int:
    """Some instructions, such as a loop's jump back, belong to no line."""
    return frame.f_lineno or frame.f_code.co_firstlineno


def _is_fetch(code: CodeType) -> bool:
    return code.co_name == "fetch" and code.co_filename.endswith("/data/_utils/fetch.py")


def _stage(stack: list[FrameType]) -> str | None:
    """`stack` is what lies within the DataLoader's fetch, innermost first. None is our own work."""
    if not stack:
        return OTHER
    if any(frame.f_code is Stopwatch.collate.__code__ for frame in stack):
        return COLLATING
    if stack[-1].f_code.co_filename.endswith("/script/examine.py"):
        return None
    files = [frame.f_code.co_filename for frame in stack]
    call = _called(stack[0].f_code, stack[0].f_lasti, _line_of(stack[0]))
    if any(map(_PILLOW_DECODES.search, files)):  # even within a transform: it decodes when it must
        return READING if call == "read" else DECODING
    if transform := next(filter(None, map(_running_member, stack)), None):
        return transform
    if _DECODES.search(call) or any(_DECODES.fullmatch(f.f_code.co_name) for f in stack):
        return DECODING
    if _READS.search(call) or any(map(_READERS.search, files)):
        return READING
    opens = (
        f.f_code.co_name in ("open", "convert") and "/PIL/" in f.f_code.co_filename for f in stack
    )
    return DECODING if any(opens) else OTHER


def _running_member(frame: FrameType) -> str | None:
    """The name of the transform that this frame of a `Compose` has called."""
    if frame.f_code.co_name not in ("__call__", "forward"):
        return None
    names = frame.f_locals
    owner = names.get("self")
    if not any(kind.__name__ == "Compose" for kind in type(owner).__mro__):
        return None
    members = list(getattr(owner, "transforms", ()))
    running = next((m for m in members if any(m is value for value in names.values())), None)
    if running is None:
        return None
    name = _name(running)
    alike = [member for member in members if _name(member) == name]
    return f"{name} {[m is running for m in alike].index(True) + 1}" if alike[1:] else name


def _name(transform: Any) -> str:
    inner = getattr(transform, "lambd", None) or getattr(transform, "func", transform)
    return str(getattr(inner, "__name__", type(inner).__name__))


@cache
def _called(code: CodeType, offset: int, number: int) -> str:
    """The name of the function that this instruction calls. Before Python 3.11, its whole line."""
    if not hasattr(code, "co_positions"):
        return linecache.getline(code.co_filename, number)
    first, last, start, end = list(code.co_positions())[offset // 2]
    with contextlib.suppress(SyntaxError, ValueError, TypeError):
        lines = [
            linecache.getline(code.co_filename, n).encode()
            for n in range(first or 0, (last or 0) + 1)
        ]
        lines[-1] = lines[-1][:end]
        node = ast.parse(b"(" + b"".join(lines)[start:] + b")", mode="eval").body
        if isinstance(node, ast.Call):
            return str(getattr(node.func, "attr", getattr(node.func, "id", "")))
    return ""


@cache
def _place(file: str, number: int) -> str:
    return f"{os.path.basename(file)}:{number}: {linecache.getline(file, number).strip()}"
