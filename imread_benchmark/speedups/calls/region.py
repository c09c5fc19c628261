"""Decode only a crop's region of a JPEG, with the libjpeg-turbo that Pillow itself has loaded."""

import ctypes
import io
from functools import cache
from typing import Any

from imread_benchmark.speedups.kernels import library
from imread_benchmark.speedups.pillow_memory import rows_of
from imread_benchmark.speedups.recipes import Box
from imread_benchmark.speedups.speedup import PassOn, Speedup

REGION = Speedup("region", "JPEG decoding", needs=["defer"], needs_kernels=True)

_FUNCTIONS = (
    *("std_error", "CreateDecompress", "destroy_decompress", "mem_src", "read_header"),
    *(
        "has_multiple_scans",
        "start_decompress",
        "crop_scanline",
        "skip_scanlines",
        "read_scanlines",
    ),
)
_PIXEL_SIZES = {"RGB": 4, "L": 1}


class _Libjpeg(ctypes.Structure):
    _fields_ = [("functions", ctypes.c_void_p * len(_FUNCTIONS)), ("abi", ctypes.c_int * 2)]


class Jpeg(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_char_p),
        ("length", ctypes.c_size_t),
        *((name, ctypes.c_int32) for name in ("shrink", "pixel_size", "width", "height")),
    ]

    @classmethod
    def if_sound(cls, data: bytes, mode: str, size: tuple[int, int], shrink: int) -> "Jpeg":
        """Only a JPEG that Pillow is sure to accept, so that its decode may be put off."""
        jpeg = cls(data, len(data), shrink, _PIXEL_SIZES.get(mode, 0), *size)
        if not library().jpeg_decode(_libjpeg(), ctypes.byref(jpeg), None, 0, 0):
            raise PassOn("JPEGs that are progressive, CMYK or damaged")
        return jpeg

    def decode(self, box: Box) -> Any:
        from PIL import Image

        size = box[2] - box[0], box[3] - box[1]
        image = Image.new("L" if self.pixel_size == 1 else "RGB", size, None)
        rows = ctypes.byref(rows_of(image.im))
        if not library().jpeg_decode(_libjpeg(), ctypes.byref(self), rows, *box[:2]):
            raise PassOn("JPEGs that are progressive, CMYK or damaged")
        return image


def _libjpeg() -> Any:
    if not (found := _find_libjpeg()):
        raise PassOn("this Pillow has no libjpeg-turbo that can be called")
    return found


@cache
def _find_libjpeg() -> Any:
    from PIL import _imaging

    pillow = ctypes.CDLL(_imaging.__file__)  # a symbol is looked for in its libraries too
    if not all(hasattr(pillow, f"jpeg_{name}") for name in _FUNCTIONS):
        return None
    found = _Libjpeg()
    found.functions[:] = [
        ctypes.cast(pillow[f"jpeg_{n}"], ctypes.c_void_p).value for n in _FUNCTIONS
    ]
    return ctypes.byref(found) if library().jpeg_learn_abi(ctypes.byref(found)) else None


def try_out() -> None:
    from PIL import Image

    Image.new("RGB", (80, 48)).save(file := io.BytesIO(), "JPEG")
    Jpeg.if_sound(file.getvalue(), "RGB", (80, 48), 1).decode((30, 20, 50, 40))
