"""Find the pixels of a Pillow image in memory, for the C library to read and write.

Pillow hands out its C struct, whose layout differs between versions. From `bands` on it has not:
bands, xsize, ysize, the palette, three tables of rows, two pointers, pixelsize and linesize.
"""

import ctypes
import struct
from functools import cache
from typing import Any

from imread_benchmark.speedups.speedup import PassOn

_UNKNOWN = "this Pillow's memory layout is not known"
_HEAD_BYTES = 48

_name_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Rows(ctypes.Structure):
    """As in kernels/rows.h. Give it to C with `ctypes.byref`."""

    _fields_ = [
        ("rows", ctypes.c_void_p),
        *((name, ctypes.c_int32) for name in ("width", "height", "pixel_size")),
    ]


def rows_of(core: Any) -> Rows:
    """`core` is the `im` of a loaded image. The result keeps it alive."""
    if not (layout := _layout()):
        raise PassOn(_UNKNOWN)
    width, height, table, pixel_size = layout.unpack(ctypes.string_at(_address(core), layout.size))
    rows = Rows(table, width, height, pixel_size)
    rows.owner = core
    return rows


def _address(core: Any) -> int:
    capsule = core.ptr
    return int(_pointer_of(capsule, _name_of(capsule)))


@cache
def _layout() -> struct.Struct | None:
    """No pointer is followed until all the numbers around it are those of a known image."""
    from PIL import Image

    core = Image.new("RGB", (37, 11), (1, 2, 3)).im
    if not hasattr(core, "ptr"):
        return None
    start = ctypes.string_at(_address(core), _HEAD_BYTES).find(struct.pack("3i", 3, 37, 11))
    if start < 0:
        return None
    whole = struct.Struct(f"{start}x3i6P2i")
    found = whole.unpack(ctypes.string_at(_address(core), whole.size))
    palette, rows8, rows32, rows = found[3:7]
    if palette or rows8 or rows32 != rows or found[-2:] != (4, 4 * 37):
        return None
    last_row = ctypes.c_void_p.from_address(rows + 10 * ctypes.sizeof(ctypes.c_void_p)).value
    if ctypes.string_at(last_row or 0, 3) != b"\1\2\3":
        return None
    pointer = struct.calcsize("P")
    return struct.Struct(f"{start + 4}x2i0P{3 * pointer}xP{2 * pointer}xi")
