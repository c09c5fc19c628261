"""Changes that would alter what a script means. They are measured to be advised, never applied."""

import builtins
import contextlib
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_map

from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.compose import BY_LEVEL, TO_TENSOR, kind_of
from imread_benchmark.pipeline.fix.tensors import ToTensorAtOnce


def ends_in_floats(compose: Any) -> bool:
    """Whether all that follows the pixels' last change could be done to a batch on a GPU."""
    steps = list(compose.transforms)
    start = next((n for n, step in enumerate(steps) if kind_of(step) in TO_TENSOR), None)
    if start is None or any(kind_of(step) not in BY_LEVEL for step in steps[start + 1 :]):
        return False
    return bool(ToTensorAtOnce(steps[start:]).table.dtype.kind == "f")


def as_uint8(changes: Changes) -> Changes:
    from torchvision.transforms import PILToTensor

    return replace(changes, fuse=lambda _: ToTensorAtOnce([PILToTensor()]))


def in_float32(collate: Any) -> Any:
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
        if kind_of(first) not in ("RandomResizedCrop", "Resize") or not first.size:
            return None
        side = first.size if isinstance(first.size, int) else max(first.size)
        crops.append((side, 1.0 if kind_of(first) == "Resize" else first.scale[0]))
    return max(crops, key=lambda crop: crop[0] ** 2 / crop[1], default=None)


@contextlib.contextmanager
def opened_files() -> Iterator[list[str]]:
    paths: list[str] = []

    def note(path: str) -> str:
        paths.append(path)
        return path

    with _opening(note):
        yield paths


def read_copies(copies: Mapping[str, str]) -> None:
    """For the rest of this process."""
    _opening(lambda path: copies.get(path, path))


def _opening(choose: Any) -> contextlib.ExitStack:
    """Until that is closed, Python opens the file that `choose` names."""

    def opened(theirs: Any, file: Any, *others: Any, **options: Any) -> Any:
        is_path = isinstance(file, str | os.PathLike)
        return theirs(choose(os.path.abspath(file)) if is_path else file, *others, **options)

    stack = contextlib.ExitStack()
    for module in (builtins, io):
        stack.enter_context(mock.patch.object(module, "open", partial(opened, module.open)))
    return stack
