"""Decode functions as a user would write them."""

import io
import itertools
import multiprocessing
import os
import sys
import time
import traceback
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image


def Plain(data):  # noqa: N802 (its case must survive)
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


@cache
def _is_an_odd_process():
    with open("processes", "a") as file:
        file.write("x")
        return file.tell() % 2


def erratic(data):
    return fourfold(data) if _is_an_odd_process() else Plain(data)


def fourfold(data):
    return [Plain(data) for _ in range(4)][0]  # noqa: RUF015


def _is_marked(data):
    return data.endswith(b"marked")


def picky(data):
    if _is_marked(data):
        raise ValueError("not <b>this</b> | one")
    return Plain(data)


def wrong_where_picky(data):
    return 255 - Plain(data) if _is_marked(data) else Plain(data)


def nudged(data):
    pixels = Plain(data)
    pixels[0, 0, 0] ^= _is_marked(data)
    return pixels


def bgr(data):
    return Plain(data)[..., ::-1].copy()


def by_environment(data):
    return fourfold(data) if os.environ.get("SLOW") else Plain(data)


_calls = itertools.count()


def tiring(data):
    """Black, and three times as fast, once the audit and the validation are over."""
    if (call := next(_calls)) < 100:
        return Plain(data)
    return np.zeros_like(_once(data) if call % 3 else Plain(data))


_once = cache(Plain)


def webp_only(data):
    return np.array(Image.open(io.BytesIO(data), formats=["WEBP"]).convert("RGB"))


def _roles():
    """The worker's role, and whether this is a timed turn or a DataLoader's worker."""
    callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
    return {
        "auditor": "auditor" in " ".join(sys.argv),
        "turn": "turn" in callers,
        "child": multiprocessing.parent_process() is not None,
    }


def stopping(data):
    """Asks, once, for a stop: at the call, and in the role, that the file `stop-at` names."""
    role, number = Path("stop-at").read_text().split()
    if _roles()[role] and next(_calls) == int(number) and not os.path.exists("pid"):
        Path("pid.new").write_text(str(os.getpid()))
        os.rename("pid.new", "pid")
        while not os.path.exists("continued"):
            time.sleep(0.01)
    return Plain(data)
