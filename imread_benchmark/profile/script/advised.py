"""Changes that would alter what a script means. They are measured to be advised, never applied."""

import contextlib
import itertools
import sys
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_map

from imread_benchmark.pipeline.sources.script import COPY, FLOAT32, TILES, UINT8
from imread_benchmark.profile.script.images import redirect_files
from imread_benchmark.profile.script.parent import ScriptParent

_TO_TENSOR = {"ToTensor", "PILToTensor", "ToImage"}
_TO_FLOATS = {"ToTensor", "ToDtype", "ConvertImageDtype"}
_BY_LEVEL = {"Normalize", "ToPureTensor", *_TO_FLOATS}


def composes_of(owner: Any, depth: int = 3) -> list[Any]:
    """torchvision's, among a Dataset's attributes and theirs."""
    if _kind_of(owner) == "Compose":
        return [owner]
    if not depth or isinstance(owner, type | ModuleType):
        return []
    inner = getattr(owner, "__dict__", {}).values()
    return list({id(c): c for value in inner for c in composes_of(value, depth - 1)}.values())


def _kind_of(step: Any) -> str:
    """Empty for a subclass, or anything else that is not known."""
    if not type(step).__module__.startswith(("torchvision.transforms.", "timm.data.transforms")):
        return ""
    return type(step).__name__.removeprefix("Maybe").removesuffix("AndInterpolation")


def _on_pixels(compose: Any) -> list[Any]:
    return list(itertools.takewhile(lambda s: _kind_of(s) not in _TO_TENSOR, compose.transforms))


def ends_in_floats(compose: Any) -> bool:
    """Whether all that follows the pixels' last change could be done to a batch on a GPU."""
    kinds = list(map(_kind_of, compose.transforms[len(_on_pixels(compose)) :]))
    return set(kinds[1:]) <= _BY_LEVEL and not _TO_FLOATS.isdisjoint(kinds)


def following(names: Collection[str], loader: Any) -> contextlib.ExitStack:
    """Until that is closed, the loader's own objects are as this advice would have them."""
    stack = contextlib.ExitStack()
    if UINT8 in names:
        from torchvision.transforms import PILToTensor

        for compose in composes_of(loader.dataset):
            steps = [*_on_pixels(compose), PILToTensor()]
            stack.enter_context(mock.patch.object(compose, "transforms", steps))
    if FLOAT32 in names:
        stack.enter_context(mock.patch.object(loader, "collate_fn", _in_float32(loader.collate_fn)))
    if COPY in names or TILES in names:
        stack.callback(redirect_files(lambda path: ScriptParent.copies.get(path, path)).undo)
    return stack


def _in_float32(collate: Any) -> Any:
    """The Dataset's own arithmetic stays in float64, so its author can gain more than this."""

    def cast(value: Any) -> Any:
        if not str(getattr(value, "dtype", "")).endswith("float64"):
            return value
        return value.float() if torch.is_tensor(value) else value.astype("float32")

    return lambda samples: collate(tree_map(cast, samples))


def use_one_thread() -> None:
    sys.modules["cv2"].setNumThreads(0)


def closest_crop(composes: Iterable[Any]) -> tuple[int, float] | None:
    """Its side, and its least share of an image's area. None if a copy's crop would show more."""
    crops = []
    for first in (compose.transforms[0] for compose in composes if compose.transforms):
        if _kind_of(first) not in ("RandomResizedCrop", "Resize") or not first.size:
            return None
        side = first.size if isinstance(first.size, int) else max(first.size)
        crops.append((side, 1.0 if _kind_of(first) == "Resize" else first.scale[0]))
    return max(crops, key=lambda crop: crop[0] ** 2 / crop[1], default=None)
