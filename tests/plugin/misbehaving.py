"""Adapters that go wrong, each in one way. Tests register them as another package would."""

import ctypes
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from imread_benchmark.decoders import Contract, Decoder

MEASURED = "harness" in " ".join(sys.argv[1:2])
VALIDATION_CALLS = 4  # the tests' folders hold four images, and their plans no warm-up


def honest(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


def adapter(name, decode=None, *, opener=None, read_threads=None, **contract):
    contract = Contract(name=name, distribution=f"{name}-lib", module="PIL", **contract)
    return Decoder(contract=contract, open=opener or (lambda _: decode), read_threads=read_threads)


def on_poison(fault):
    return lambda data: fault(data) if b"POISON" in data else honest(data)


def after_validation(fault):
    calls = count()

    def decode(data):
        late = MEASURED and next(calls) >= VALIDATION_CALLS
        return fault(data) if late and not os.environ.get("CURED") else honest(data)

    return decode


def segfault(_):
    os.kill(os.getpid(), signal.SIGSEGV)


def hang(_):
    """In C code that holds the GIL, where no Python handler or thread can end it."""
    if flag := os.environ.get("HANG_FLAG"):
        Path(flag).touch()
    libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(128)
    libc.pthread_mutex_init(mutex, None)
    while True:  # a deadlock, which leaves the core to the other tests
        libc.pthread_mutex_lock(mutex)


def refuse(_):
    raise ValueError("not for me")


def exhaust(_):
    raise MemoryError


def missing(_):
    import no_such_library  # noqa: F401


def upright(data):
    return np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


def tiring_opener(_):
    """Black after a process's 30th call, which only the timed passes reach."""
    calls = count()
    return lambda data: honest(data) * np.uint8(not MEASURED or next(calls) < 30)


def spin_for_ever(_):
    from imread_benchmark.worker import usage

    def spin():
        while True:
            np.sort(np.arange(20_000)[::-1])

    if MEASURED and threading.active_count() == 1:
        usage._LONGEST_SPIN_SECONDS = 0.1  # the harness waits that long for it, again and again
        threading.Thread(target=spin, daemon=True).start()
    return honest


def leave_a_child(_):
    subprocess.Popen(["sleep", "600"])
    return honest


def slow_at_first(_):
    pauses = iter([1.5 * MEASURED])
    return lambda data: (time.sleep(next(pauses, 0)), honest(data))[1]


def trace(data):
    """Log who decodes what, and when."""
    began = time.monotonic_ns()
    pixels = honest(data)
    time.sleep(0.001)
    if MEASURED:
        with open(os.environ["TRACE"], "a") as log:
            print(os.getpid(), len(data), began, time.monotonic_ns(), file=log)
    return pixels


def stamp(data):
    """Log which run decodes, and keep a core busy for 2 ms."""
    if MEASURED:
        with open(os.environ["TRACE"], "a") as log:
            print(os.getpgrp(), time.monotonic_ns(), file=log)
    end = time.thread_time() + 0.002
    while time.thread_time() < end:
        pass
    return honest(data)


def tell(_):
    if MEASURED:
        seen = {"pid": os.getpid(), "parent": os.getppid(), "has_torch": "torch" in sys.modules}
        Path(f"{os.environ['TRACE']}-{os.getpid()}").write_text(json.dumps(seen))
    return honest


def blinking_opener(_):
    """Black for one call, which a check before and after the timing would never see."""
    calls = count()
    return lambda data: honest(data) * np.uint8(not MEASURED or next(calls) != 150)


def list_modules(data):
    if MEASURED:
        Path(os.environ["TRACE"]).write_text("\n".join(sys.modules))
    return honest(data)


def wait_at_gate(_):
    while MEASURED and not os.path.exists(os.environ["GATE"]):
        time.sleep(0.01)
    return honest


def reuse_buffer(data, buffers={}):  # noqa: B006
    pixels = honest(data)
    buffers.setdefault(pixels.shape, pixels)[:] = pixels
    return buffers[pixels.shape]


remembered = cache(honest)

bgr = adapter("bgr", lambda data: honest(data)[..., ::-1].copy())
rotating = adapter("rotating", upright)
caching = adapter("caching", remembered)
copying_cache = adapter("copying_cache", lambda data: remembered(data).copy())
reusing = adapter("reusing", reuse_buffer)
lazy = adapter("lazy", lambda data: Image.open(io.BytesIO(data)))
planar = adapter("planar", lambda data: np.asfortranarray(honest(data)))
absent = adapter("absent", opener=missing)
crashing_import = adapter("crashing_import", opener=segfault)
picky = adapter("picky", on_poison(refuse))
inverted_on_poison = on_poison(lambda data: 255 - honest(data))
wrong = adapter("wrong", inverted_on_poison)
crashing = adapter("crashing", on_poison(segfault))
killed = adapter("killed", on_poison(lambda _: os.kill(os.getpid(), signal.SIGKILL)))
hanging = adapter("hanging", on_poison(hang))
always_crashing = adapter("always_crashing", segfault)
exhausting = adapter("exhausting", on_poison(exhaust))
lenient = adapter("lenient", lambda data: honest(data + b"\xff\xd9"))
late_crash = adapter("late_crash", after_validation(segfault))
late_hang = adapter("late_hang", after_validation(hang))
late_error = adapter("late_error", after_validation(refuse))
late_shortcut = adapter("late_shortcut", after_validation(lambda _: np.zeros((1, 1, 3), "u1")))
drifting = adapter("drifting", lambda data: honest(data) ^ np.uint8(MEASURED))
spinning = adapter("spinning", opener=spin_for_ever)
littering = adapter("littering", opener=leave_a_child)
slow_start = adapter("slow_start", opener=slow_at_first)
sleepy = adapter("sleepy", lambda data: (time.sleep(0.01), honest(data))[1])
deaf = adapter("deaf", honest, read_threads=lambda: 7)
gated = adapter("gated", opener=wait_at_gate)
twin = adapter("twin", honest)
solitary = adapter("solitary", honest, in_dataloader=False)
fork_shy = adapter("fork_shy", on_poison(lambda data: 255 - honest(data)), fork_safe=False)
traced = adapter("traced", trace)
traced_too = adapter("traced_too", trace)
stamped, stamped_too = adapter("stamped", stamp), adapter("stamped_too", stamp)
telling = adapter("telling", opener=tell)
telling_with_torch = adapter("telling_with_torch", opener=tell, imports_torch=True)
blinking = adapter("blinking", opener=blinking_opener)
very_sleepy = adapter("very_sleepy", lambda data: (time.sleep(0.1 * MEASURED), honest(data))[1])
listing = adapter("listing", list_modules)
tiring = adapter("tiring", opener=tiring_opener)
hanging_function = on_poison(hang)
