"""torchvision's ImageFolder on a reader's files: the pipeline that most scripts have today."""

from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image
from torchvision.datasets import ImageFolder
from torchvision.transforms import Compose, PILToTensor

from imread_benchmark.layouts.reader import Reader
from imread_benchmark.pipeline.datasets import Singles


class ImageFolderSingles(Singles):
    """`steps` make its transforms. With `checks`, a file that it would spoil goes to the reader."""

    has_channels_first = True

    def __init__(
        self, reader: Reader, steps: Sequence[Callable[[], Any]], *, checks: bool = False
    ) -> None:
        super().__init__(reader, ())
        self._keys_by_path = {reader.where(key): key for key in self.keys}
        self._places = {key: place for place, key in enumerate(self.keys)}
        transform = Compose([*(step() for step in steps), PILToTensor()])
        self.folder = _ListedFolder(list(self._keys_by_path), transform)
        if checks:
            self.folder.loader = self._checked_image

    def __getitem__(self, index: int) -> Any:
        return self.folder[self._places[self.keys[index]]][0]

    def _checked_image(self, path: str) -> Image.Image:
        try:  # as ImageFolder does, but for what that would turn white, or cut to one frame
            with Image.open(path) as image:
                is_still = image.format == "MPO" or not getattr(image, "is_animated", False)
                if is_still and image.format != "TIFF" and image.mode[0] not in "IF":
                    return image.convert("RGB")
        except Exception:  # the reader reads it, or names the file and the cause
            pass
        return Image.fromarray(self.readers[0].view(self._keys_by_path[path]).pixels)


class _ListedFolder(ImageFolder):  # type: ignore[misc]
    def __init__(self, paths: list[str], transform: Any) -> None:
        self._paths = paths
        super().__init__("", transform)

    def find_classes(self, _directory: str) -> tuple[list[str], dict[str, int]]:
        return [], {}

    def make_dataset(self, *_: object, **__: object) -> list[tuple[str, int]]:
        return [(path, 0) for path in self._paths]
