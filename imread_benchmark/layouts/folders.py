"""Read a folder with a file for each image: encoded, or NPY."""

from __future__ import annotations

from collections.abc import Collection

from imread_benchmark.formats.format import Decode, ImageError
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.listing import NPY_SUFFIXES, keyed, list_images
from imread_benchmark.layouts.pixels import load_npy
from imread_benchmark.layouts.reader import DecodingReader, Reader, View


class _Folder(Reader):
    def __init__(self, root: str, suffixes: tuple[str, ...]) -> None:
        names, self._folders = list_images(root, suffixes)
        self._names = keyed(names, root)
        self.root, self.keys = root, list(self._names)

    def tree(self) -> tuple[list[str], Collection[str]]:
        return self.keys, self._folders

    def where(self, key: str) -> str:
        return f"{self.root}/{self._names[key]}"

    def stored(self, key: str) -> bytes:
        with open(self.where(key), "rb", buffering=0) as file:
            return file.read()


class FileReader(_Folder, DecodingReader):
    def __init__(self, root: str, decode: Decode) -> None:
        super().__init__(root, IMAGE_SUFFIXES)
        self.decode = decode


class NpyReader(_Folder):
    def __init__(self, root: str, *, mapped: bool = False, order: str = "BGR") -> None:
        super().__init__(root, NPY_SUFFIXES)
        self._mapped, self._order = mapped, order

    def view(self, key: str) -> View:
        try:
            return View(load_npy(self.where(key), mapped=self._mapped), self._order)
        except ImageError as error:
            raise self.named(key, error) from error
