"""The role of a process that says what a file really holds. It runs in our own interpreter."""

import io

import numpy as np

from imread_benchmark.decoders import pillow
from imread_benchmark.formats.format import DamagedError, ImageError
from imread_benchmark.formats.images import any_header, format_of, not_one_picture, read_rgb
from imread_benchmark.worker.items import read_item
from imread_benchmark.worker.pixels import difference


class FileCheck:
    def inspect(self, *, tar: str, item_id: str, offset: int, size: int) -> dict[str, object]:
        data = read_item(tar, item_id, offset, size)
        try:
            header, kind = any_header(io.BytesIO(data)), format_of(data)
            if kind and kind.check:
                kind.check(data)
        except DamagedError as error:
            return {"damage": error.message}
        except ImageError:  # the decoders say it in their own words
            return {}
        return {"refusal": not_one_picture(header), "is_ordinary": header.is_ordinary}

    def judge(
        self, *, tar: str, item_id: str, offset: int, size: int, kept: str
    ) -> dict[str, object]:
        """Compare the pixels in the file `kept` with the item's. It raises if it has none."""
        data = read_item(tar, item_id, offset, size)
        expected = read_rgb(data, pillow.DECODER.open(None))
        name = "Pillow" if any_header(io.BytesIO(data)).is_ordinary else "the stored pixels"
        return {"violation": difference(np.load(kept), expected, name)}
