"""Load the C library, and call its kernels."""

import ctypes
import shlex
import sys
from collections.abc import Callable
from ctypes import c_double, c_float, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

from imread_benchmark.speedups.kernels import build
from imread_benchmark.speedups.pillow_memory import Rows
from imread_benchmark.speedups.speedup import PassOn

_PATH = build.library_path()  # now, since the sources may be edited while a job runs
_ROWS = ctypes.POINTER(Rows)
_PARAMETERS: dict[str, list[Any]] = {
    "resample": [_ROWS, _ROWS, c_int, c_int, *[c_float] * 4, c_int],
    "resample_tensor": [c_void_p, c_size_t, c_int, c_int, c_void_p, *[c_int] * 4],
    "adjust": [_ROWS, _ROWS, c_int, c_float],
    "blend": [_ROWS, _ROWS, _ROWS, c_float],
    "look_up": [_ROWS, _ROWS, c_void_p],
    "gaussian_blur": [_ROWS, _ROWS, c_float],
    "smooth": [_ROWS, _ROWS],
    "affine": [_ROWS, _ROWS, c_void_p, c_int],
    "to_planes": [_ROWS, c_void_p],
    "to_floats": [c_void_p, c_void_p, c_size_t, c_int],
    "normalize": [c_void_p, c_void_p, c_size_t, c_int, c_int, c_void_p],
    "pack_rgb": [_ROWS, c_void_p],
}


@cache
def library() -> ctypes.CDLL:
    """Raises `PassOn`, with the reason and the fix, if there is none."""
    try:
        return ctypes.CDLL(str(_PATH))
    except OSError as error:
        if _PATH.exists():
            raise PassOn(f"the C library cannot be loaded ({error}); install again") from error
        command = shlex.join([sys.executable, build.__file__])
        fix = f"install a C compiler, such as gcc, and run `{command}`"
        raise PassOn(f"the C library is not built; {fix}") from error


@cache
def kernel(name: str) -> Callable[..., int]:
    """It returns 0, or 1 if it refuses its arguments or lacks memory."""
    function = library()[name]
    function.argtypes = _PARAMETERS[name]
    return function


def rows_over(address: int, width: int, height: int, pixel_size: int, stride: int) -> Rows:
    """Of memory that the caller keeps alive."""
    table = (c_void_p * height)()
    table[:] = list(range(address, address + height * stride, stride))
    rows = Rows(ctypes.addressof(table), width, height, pixel_size)
    rows.owner = table
    return rows


def try_out() -> None:
    """Run every kernel once. Raises `PassOn` if the library is missing or gives a wrong result."""
    side, level = 40, 51
    source = ctypes.create_string_buffer(bytes([level]) * 4 * side * side)
    target = ctypes.create_string_buffer(12 * side * side)

    def image(memory: Any, size: int = side, pixel_size: int = 4) -> Rows:
        return rows_over(ctypes.addressof(memory), size, size, pixel_size, size * pixel_size)

    floats, unit = (c_float * 100)(*[0.4] * 100), (c_float * 2)(0, 2)
    grey, fifth = bytes([level] * 3), bytes(c_float(0.2))
    trials: dict[str, tuple[bytes, list[Any]]] = {
        "resample": (grey, [image(source), image(target, 17), 3, 1, 0, 0, side, side, 0]),
        "resample_tensor": (grey, [source, 3 * side, side, side, target, 17, 17, 1, 2]),
        "adjust": (grey, [image(source), image(target), 4, 9]),
        "blend": (grey, [image(source), image(target), image(source), 0.5]),
        "look_up": (grey, [image(source), image(target), bytes(range(256)) * 3]),
        "gaussian_blur": (grey, [image(source), image(target), 2]),
        "smooth": (grey, [image(source), image(target)]),
        "affine": (grey, [image(source), image(target), (c_double * 6)(1, 0, 0.3, 0, 1, 0.3), 1]),
        "to_planes": (fifth, [image(source), target]),
        "to_floats": (fifth, [source, target, 100, 1]),
        "normalize": (fifth, [floats, target, 100, 1, 0, unit]),
        "pack_rgb": (grey, [image(source), target]),
    }
    for name in _PARAMETERS:
        expected, arguments = trials[name]
        ctypes.memset(target, 255, len(target))
        if kernel(name)(*arguments) and not c_int.in_dll(library(), "use_avx2"):
            continue  # it has no portable path
        if not target.raw.startswith(expected):
            raise PassOn(f"the C library's `{name}` gave a wrong result; install again")
