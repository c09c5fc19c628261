"""Read NPY files, and never unpickle one."""

from typing import Any, BinaryIO

import numpy as np
from numpy.lib.format import open_memmap, read_array

from imread_benchmark.formats.format import Array, ImageError
from imread_benchmark.layouts.folders import FolderReader
from imread_benchmark.layouts.listing import NPY_SUFFIXES
from imread_benchmark.layouts.reader import View

NPY_MAGIC = b"\x93NUMPY"


class NpyReader(FolderReader):
    def __init__(self, root: str, *, mapped: bool = False, order: str = "BGR") -> None:
        super().__init__(root, NPY_SUFFIXES)
        self._mapped, self._order = mapped, order

    def view(self, key: str) -> View:
        try:
            return View(load_npy(self.where(key), mapped=self._mapped), self._order)
        except ImageError as error:
            raise self.named(key, error) from error


def load_npy(file: str | BinaryIO, *, mapped: bool = False) -> Array:
    """What `np.load` does with an NPY, and nothing of what it does with a pickle."""
    pixels: Array
    try:
        if not isinstance(file, str):
            pixels = read_array(file, allow_pickle=False)
        elif mapped:
            pixels = open_memmap(file, "r").view(np.ndarray)  # a memmap is slow to slice
        else:
            with open(file, "rb", buffering=0) as opened:
                pixels = read_array(opened, allow_pickle=False)
    except (ValueError, EOFError) as error:
        pickled = any(sign in str(error) for sign in ("pickle", "Python objects", "magic string"))
        cause = "not plain pixels, and is never unpickled" if pickled else f"damaged ({error})"
        raise ImageError(f"the NPY is {cause}", "build it again with `dataset npy`") from error
    check_form(pixels.shape, pixels.dtype)
    return pixels


def check_form(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise ImageError("the NPY holds objects, and is never unpickled", "store plain pixels")
    if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (3,), (4,)) or 0 in shape:
        fix = "store height, width, then 1, 3 or 4 channels"
        raise ImageError(f"the shape {shape} is not an image's", fix)
    if dtype.kind not in "uif":
        raise ImageError(f"{dtype} values are not pixels", "store integers or floats")
