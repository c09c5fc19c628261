"""From pixels to a tensor, however it is then scaled and normalised, in one pass."""

from typing import Any

import numpy as np
import torch
from PIL import Image

from imread_benchmark.pipeline.fix.pixels import as_array


class ToTensorAtOnce:
    """The steps' own results for each channel's 256 levels are a table, so the bits are theirs."""

    def __init__(self, steps: list[Any]) -> None:
        levels = np.arange(256, dtype=np.uint8)
        result: Any = Image.fromarray(np.dstack([levels] * 3))
        for step in steps:
            result = step(result)
        self.kind, self.table = type(result), np.asarray(result).reshape(3, 256)
        self.only_copies = self.table.dtype == np.uint8 and bool((self.table == levels).all())

    def __call__(self, value: Any) -> Any:
        planes = as_array(value).transpose(2, 0, 1)
        result = np.empty(planes.shape, self.table.dtype)
        if self.only_copies:
            result[:] = planes
        else:
            for table, plane, out in zip(self.table, planes, result, strict=True):
                table.take(plane, out=out, mode="wrap")
        return (
            result if self.kind is np.ndarray else torch.from_numpy(result).as_subclass(self.kind)
        )
