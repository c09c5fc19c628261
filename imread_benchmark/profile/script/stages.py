"""Where a sample's time goes. A thread looks at the loading's stack, some 500 times a second.

Nothing is wrapped, so no stage is slowed more than another. A signal would not do: Python handles
it after the next call, and so would charge that for the arithmetic before it.
"""

import ast
import contextlib
import itertools
import linecache
import random
import re
import sys
import threading
import time
from collections import defaultdict
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from imread_benchmark.profile.script.sources import frames, is_fetch, is_ours, is_users, place_of

READING, DECODING, COLLATING, OTHER = "reading", "decoding", "collating", "other code"
TO_FLOATS = "converting to floats"
OPENED_AT = "_imread_benchmark_opened_at"
"""An attribute of a Pillow image: the user's line that opened it."""
_TICK_SECONDS, _SWITCH_SECONDS = (0.001, 0.003), 2e-5
_READS = re.compile(r"\b(open|read|read_bytes|read_file|readinto|fromfile|load|seek)\b")
_DECODES = re.compile(
    r"\b(im(read|decode)|decode_(image|jpeg|png|webp)|read_image|new_from_buffer)\b"
)
_CONVERTS = re.compile(r"(float(16|32|64)?\)?\)|\.float\(\)|/=?\s*255\.?0?)$")
_PILLOW_DECODES = re.compile(r"PIL\.(ImageFile|\w+ImagePlugin)")
_READERS = re.compile(r"(tarfile|zipfile|gzip|pathlib|h5py|numpy\.lib\._?(npyio|format)\w*)\b.*")
_GLUE = re.compile(r"(?!__init__)[_<].*|forward|wrapper|wrapped|decorate_context")
_CALLS_OTHERS = ("__call__", "forward")


class Cost(NamedTuple):
    stage: str
    line: str
    """The user's, if any led there."""
    function: str
    """The library's, below that line."""
    is_waiting: bool


class _Frame(NamedTuple):
    """As it was at one moment."""

    code: CodeType
    offset: int
    number: int
    module: str
    names: dict[str, Any]


class Stopwatch:
    """It times the thread that starts it."""

    def __init__(self, collate: Any) -> None:
        self._collate = collate
        self._seconds: dict[Cost, float] = defaultdict(float)
        self._is_on, self._switch_seconds = False, sys.getswitchinterval()

    def start(self) -> None:
        self._is_on = True
        sys.setswitchinterval(_SWITCH_SECONDS)
        threading.Thread(target=self._watch, args=[threading.current_thread()], daemon=True).start()

    def stop(self) -> None:
        self._is_on = False
        sys.setswitchinterval(self._switch_seconds)

    def collate(self, samples: Any) -> Any:
        return self._collate(samples)

    def take(self) -> dict[Cost, float]:
        """The seconds since the last call."""
        taken, self._seconds = self._seconds, defaultdict(float)
        return dict(taken)

    def _watch(self, thread: threading.Thread) -> None:
        jitter, last, sleeper = random.Random(0), time.perf_counter(), _Sleeper(thread)
        while self._is_on:
            time.sleep(jitter.uniform(*_TICK_SECONDS))
            stack = _fetching(sys._current_frames().get(thread.ident or 0))
            seconds, last = time.perf_counter() - last, time.perf_counter()
            is_waiting = sleeper.is_waiting(seconds)
            if stack is not None:
                self._seconds[_cost(stack, is_waiting)] += seconds


class _Sleeper:
    """Whether a thread waits for a disk or a server: not for a core, or for a library's threads."""

    def __init__(self, thread: threading.Thread) -> None:
        self._thread, self._others = thread, 0.0

    def is_waiting(self, seconds: float) -> bool:
        with contextlib.suppress(OSError, AttributeError):  # only Linux says
            with open(f"/proc/self/task/{self._thread.native_id}/stat", "rb", 0) as file:
                is_asleep = file.read(64).rpartition(b") ")[2][:1] in (b"S", b"D")
            own = time.clock_gettime(time.pthread_getcpuclockid(self._thread.ident or 0))
            before, self._others = self._others, time.process_time() - time.thread_time() - own
            return is_asleep and self._others - before < seconds / 2
        return False


def _fetching(top: FrameType | None) -> list[_Frame] | None:
    """What lies within a DataLoader's fetch, innermost first. None outside it, or in our work."""
    stack: list[_Frame] = []
    for frame in frames(top):
        code = frame.f_code
        if is_fetch(frame):
            return stack
        if code is Stopwatch.collate.__code__:
            return [*stack, _Frame(code, 0, 0, COLLATING, {})]
        if code.co_filename.endswith("/examine.py") and is_ours(code.co_filename):
            return None
        if not is_ours(code.co_filename):  # a wrapper would hide which function a line has called
            names = dict(frame.f_locals) if code.co_name in (*_CALLS_OTHERS, "load") else {}
            number = frame.f_lineno or code.co_firstlineno  # a loop's jump back has no line
            module = str(frame.f_globals.get("__name__"))
            stack.append(_Frame(code, frame.f_lasti, number, module, names))
    return None


def _cost(stack: list[_Frame], is_waiting: bool) -> Cost:
    if not stack:
        return Cost(OTHER, "", "", is_waiting)
    call, source = _instruction(stack[0].code, stack[0].offset, stack[0].number)
    stage = _stage(stack, call.rpartition(".")[2] or ("" if _HAS_POSITIONS else source), source)
    if stage == DECODING and is_waiting:  # a decoder may read its own file
        stage = READING
    below = list(itertools.takewhile(lambda f: not is_users(f.code.co_filename), stack))
    line = next((place_of(f.code.co_filename, f.number) for f in stack[len(below) :]), "")
    # Pillow decodes when it must, and the call that makes it do so is not to blame.
    for depth, frame in enumerate(stack):
        if frame.code.co_name == "load" and hasattr(image := frame.names.get("self"), OPENED_AT):
            line, below = getattr(image, OPENED_AT), stack[: depth + 1]
    below = list(itertools.takewhile(lambda f: not _running_member(f), below))
    named = (f for f in reversed(below) if f.number and not _GLUE.fullmatch(f.code.co_name))
    return Cost(stage, line, next(map(_function, named), call), is_waiting)


def _function(frame: _Frame) -> str:
    name = getattr(frame.code, "co_qualname", frame.code.co_name)
    return ".".join(dict.fromkeys(f"{frame.module}.{name}".removesuffix(".__init__").split(".")))


def _stage(stack: list[_Frame], call: str, source: str) -> str:
    if stack[-1].module == COLLATING:
        return COLLATING
    if any(_PILLOW_DECODES.fullmatch(frame.module) for frame in stack):
        return READING if call == "read" else DECODING
    if transform := next(filter(None, map(_running_member, stack)), None):
        return transform
    if _DECODES.search(call) or any(_DECODES.fullmatch(f.code.co_name) for f in stack):
        return DECODING
    if _READS.search(call) or any(_READERS.fullmatch(frame.module) for frame in stack):
        return READING
    if any(f.code.co_name in ("open", "convert") and f.module == "PIL.Image" for f in stack):
        return DECODING
    return TO_FLOATS if _CONVERTS.search(source) else OTHER


def _running_member(frame: _Frame) -> str | None:
    """The transform that this frame of a `Compose`, a `RandomApply` or the like has called."""
    if frame.code.co_name not in _CALLS_OTHERS:
        return None
    attributes = getattr(frame.names.get("self"), "__dict__", {})
    modules = attributes.get("_modules", {})
    held = attributes.get("transforms") or modules.get("transforms") or modules.values()
    members = list(held) if hasattr(held, "__len__") else []
    running = next((m for m in members if any(m is value for value in frame.names.values())), None)
    if running is None:
        return None
    name = _name(running)
    alike = [member for member in members if _name(member) == name]
    return f"{name} {[m is running for m in alike].index(True) + 1}" if alike[1:] else name


def _name(transform: Any) -> str:
    inner = getattr(transform, "lambd", None) or getattr(transform, "func", transform)
    return str(getattr(inner, "__name__", type(inner).__name__))


_HAS_POSITIONS = sys.version_info >= (3, 11)


@cache
def _instruction(code: CodeType, offset: int, number: int) -> tuple[str, str]:
    """The function that it calls, if any, and its source. Before Python 3.11, its whole line."""
    if not _HAS_POSITIONS:
        return "", linecache.getline(code.co_filename, number).strip()
    first, last, start, end = list(code.co_positions())[offset // 2]
    numbers = range(first or 0, (last or 0) + 1)
    lines = [linecache.getline(code.co_filename, n).encode() for n in numbers]
    source = b"".join([*lines[:-1], lines[-1][:end]])[start:].decode(errors="replace").strip()
    with contextlib.suppress(SyntaxError, ValueError):
        if isinstance(node := ast.parse(f"({source})", mode="eval").body, ast.Call):
            return re.split(r"[)\]]", ast.unparse(node.func))[-1].lstrip("."), source
    return "", source
