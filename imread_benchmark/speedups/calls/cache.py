"""Decode each image once. OpenCV's and torchvision's calls are here; Pillow's are in `defer.py`."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from imread_benchmark.speedups.cached import (
    HIT,
    MISS,
    SMALL_PIXELS,
    Cached,
    digest_of,
    may_fill,
)
from imread_benchmark.speedups.interceptor import compared, original_result
from imread_benchmark.speedups.speedup import Around, PassOn, Speedup, job, spending
from imread_benchmark.speedups.torch_tensors import memory_of

_READ_SECONDS_A_BYTE = 1e-9
"""With a margin. A format that is decoded as quickly, such as BMP, is not kept."""
_SMALL_FILE_BYTES = 2**10
_KNOWN_OPTIONS = ("flags", "mode", "apply_exif_orientation", "device")


def _decode(library: str, name: str, original: Any, /, *arguments: Any, **options: Any) -> Any:
    cached = result = None
    with CACHE:
        cached, read = _look_up(library, name, *arguments, **options)
        if result := _stored(cached):
            CACHE.count(why=HIT)
            if not CACHE.is_due(name):
                return result[0]
        elif may_fill(0):
            with spending():
                cached.proof  # noqa: B018 (before the decoder reads the file)
        else:
            cached = None
            CACHE.count(why=MISS)
    if result:
        return compared(CACHE, result[0], original_result(CACHE, original, *arguments, **options))
    began = time.perf_counter()
    image = original(*arguments, **options)
    if cached and CACHE.is_on:
        with CACHE, spending():
            _store(cached, read, image, time.perf_counter() - began)
    return image


def _look_up(
    library: str, name: str, given: Any, /, *others: Any, **options: Any
) -> tuple[Cached, Callable[[], Any]]:
    choices = [*others, *options.values()]
    is_plain = all(isinstance(c, int | str) or hasattr(c, "_value_") for c in choices)
    if not is_plain or options.keys() - _KNOWN_OPTIONS or "cuda" in str(choices):
        raise PassOn("arguments that it does not know")
    call = name, sys.modules[library].__version__, others, options
    if isinstance(given, str | Path) and name in ("imread", "decode_image"):
        try:
            file = os.stat(given)
        except (OSError, ValueError):
            raise PassOn("a file that cannot be read") from None
        read = partial(_bytes_of, given)
        return Cached((call, type(given)), read, file), read
    data = _flat_bytes(given, library, name)
    return Cached(call, lambda: data, None), lambda: data


def _bytes_of(path: str | Path) -> bytes:
    with contextlib.suppress(OSError):
        return Path(path).read_bytes()
    raise PassOn("a file that cannot be read")


def _flat_bytes(given: Any, library: str, name: str) -> Any:
    kind = sys.modules["numpy"].ndarray if library == "cv2" else sys.modules["torch"].Tensor
    is_bytes = type(given) is kind and str(given.dtype).endswith("uint8") and given.ndim == 1
    if is_bytes and name != "imread" and getattr(given, "is_cpu", True):
        if len(given) < _SMALL_FILE_BYTES:
            raise PassOn("small images")
        if (data := _memory_of(given)) is not None:
            return data
    raise PassOn("arguments that it does not know")


def _stored(cached: Cached) -> list[Any]:
    """The image, if it is there."""
    began = time.perf_counter()
    if not (entry := cached.get()):
        return []
    dtype, shape, strides, seconds = entry.facts
    if dtype.startswith("torch."):
        torch = sys.modules["torch"]
        image = torch.empty_strided(shape, strides, dtype=getattr(torch, dtype[6:]), device="cpu")
    else:
        image = sys.modules["numpy"].empty(shape, dtype)
    if not (job.cache and job.cache.read(entry, _memory_of(image))):
        return []
    job.saved_seconds += max(seconds - (time.perf_counter() - began), 0)
    return [image]


def _store(cached: Cached, read: Callable[[], Any], image: Any, seconds: float) -> None:
    if (memory := _memory_of(image)) is None:
        return
    if len(memory) < SMALL_PIXELS or seconds < _READ_SECONDS_A_BYTE * len(memory):
        raise PassOn("images that are small or quick to decode")
    CACHE.count(why=MISS)
    if cached.proof is None or cached.proof == digest_of(read()):
        strides = image.stride() if hasattr(image, "stride") else None
        cached.put(None, (str(image.dtype), tuple(image.shape), strides, seconds), memory)


def _memory_of(image: Any) -> Any:
    """Its bytes as they lie. None if there are gaps between them, or it is no image."""
    if hasattr(image, "stride") and image.is_cpu:
        image = image.permute(*sorted(range(image.ndim), key=image.stride, reverse=True))
        return memory_of(image) if image.is_contiguous() else None
    is_dense = hasattr(image, "flags") and image.flags.c_contiguous
    return image.reshape(-1).view("uint8").data if is_dense else None


CACHE = Speedup(
    "cache",
    "the cache",
    [
        *(Around("cv2", name, partial(_decode, "cv2", name)) for name in ("imread", "imdecode")),
        *(
            Around("torchvision.io.image", name, partial(_decode, "torchvision", name))
            for name in ("decode_image", "decode_jpeg", "decode_png", "decode_webp")
        ),
    ],
    needs=["defer"],
)
