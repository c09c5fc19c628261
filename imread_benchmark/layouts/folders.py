"""Read a folder with a file for each image."""

from collections.abc import Collection

from imread_benchmark.formats.format import Decode
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.listing import keyed, list_images
from imread_benchmark.layouts.reader import DecodingReader, Reader


class FolderReader(Reader):
    def __init__(self, root: str, suffixes: tuple[str, ...]) -> None:
        names, self._folders = list_images(root, suffixes)
        self._names = keyed(names, root)
        self.root, self.keys = root, list(self._names)

    def tree(self) -> tuple[list[str], Collection[str]]:
        return self.keys, self._folders

    def name_of(self, key: str) -> str:
        return self._names[key]

    def stored(self, key: str) -> bytes:
        with open(self.where(key), "rb", buffering=0) as file:
            return file.read()


class FileReader(FolderReader, DecodingReader):
    def __init__(self, root: str, decode: Decode) -> None:
        super().__init__(root, IMAGE_SUFFIXES)
        self.decode = decode
