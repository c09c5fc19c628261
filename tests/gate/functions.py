"""Decode functions as a user would write them."""

import io
import os
from functools import cache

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
