"""Run a torchvision Compose with its well-known steps replaced, and the rest as they are."""

import hashlib
import itertools
import re
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from PIL import Image, ImageFile

from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.diversions import Diversions, call_diverted
from imread_benchmark.pipeline.fix.lazy import convert_later, decode_example_later
from imread_benchmark.pipeline.fix.pixels import Pixels, as_pillow, is_rgb
from imread_benchmark.pipeline.fix.scaling import fast_resize, fast_resized_crop

NOT_PROFILED = "this is not the pipeline that was profiled, so it runs as the script wrote it"
TO_TENSOR = ("ToTensor", "PILToTensor", "ToImage", "ToNumpy")
BY_LEVEL = ("Normalize", "ToDtype", "ConvertImageDtype", "ToPureTensor")
MOST_PLANS = 64

Plan = list[tuple[Callable[[Any], Any] | None, list[Any]]]
"""Each fast step, which takes an RGB image, with the steps that it replaces."""


def kind_of(step: Any) -> str:
    """Empty for a subclass or anything else that is not known, which is called as it is."""
    module, name = type(step).__module__, type(step).__name__
    if not module.startswith(("torchvision.transforms.", "timm.data.transforms")):
        return ""
    return name.removeprefix("Maybe").removesuffix("AndInterpolation")


def in_torchvision(name: str) -> list[tuple[type, str]]:
    """The method that a transform of this name runs, in each version that has been imported."""
    modules = map(sys.modules.get, ("torchvision.transforms", "torchvision.transforms.v2"))
    kinds = [getattr(module, name) for module in modules if module]
    return [(kind, "forward" if hasattr(kind, "forward") else "__call__") for kind in kinds]


def short_digest(value: Any) -> str:
    text = re.sub(r" at 0x[0-9a-f]+", "", str(value))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def flipped(flip: Any, value: Any) -> Any:
    if not isinstance(value, Pixels):
        return flip(value)
    return Pixels(value.array, value.is_flipped != bool(torch.rand(1) < flip.p))


def plan_of(steps: list[Any], changes: Changes) -> Plan:
    plan: Plan = []
    while steps:
        step, kind, fast, taken = steps[0], kind_of(steps[0]), None, steps[:1]
        if kind == "RandomResizedCrop":
            fast = partial(fast_resized_crop, step, changes)
        elif kind == "Resize" and step.size and not step.max_size:
            fast = partial(fast_resize, step, changes)
        elif kind == "RandomHorizontalFlip":
            fast = partial(flipped, step)
        elif kind == "ColorJitter" and changes.jitter:
            fast = partial(changes.jitter, step)
        elif kind in TO_TENSOR and changes.fuse:
            taken += itertools.takewhile(lambda later: kind_of(later) in BY_LEVEL, steps[1:])
            fast = changes.fuse(taken)
        plan.append((fast, taken))
        steps = steps[len(taken) :]
    return plan


def follow(plan: Plan, value: Any) -> Any:
    for fast, steps in plan:
        if fast and is_rgb(value):
            value = fast(value)
        else:
            for step in steps:
                value = step(as_pillow(value))
    return as_pillow(value)


class FastComposes:
    """Within `call`, each Compose that is given one Pillow image runs its faster plan."""

    def __init__(self, changes: Changes) -> None:
        self.changes, self.plans = changes, dict[tuple[int, ...], tuple[Plan, Diversions]]()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        diversions: dict[Any, Any] = dict.fromkeys(in_torchvision("Compose"), self.run)
        if self.changes.decodes:
            diversions[ImageFile.ImageFile, "convert"] = convert_later
            if features := sys.modules.get("datasets.features.image"):
                diversions[features.Image, "decode_example"] = decode_example_later
        return call_diverted(diversions, function, *arguments)

    def run(self, compose: Any, *given: Any, **named: Any) -> Any:
        if named or len(given) != 1 or not isinstance(given[0], Image.Image):
            return NotImplemented
        key = tuple(map(id, compose.transforms))
        if key not in self.plans:
            if len(self.plans) > MOST_PLANS:  # some Datasets make a Compose for each sample
                self.plans.clear()
            self.plans[key] = self.prepare(compose)
        plan, diversions = self.plans[key]
        return call_diverted(diversions, follow, plan, given[0])

    def prepare(self, compose: Any) -> tuple[Plan, Diversions]:
        """With the diversions that reach into its other steps, such as a RandomApply."""
        changes, steps = self.changes, list(compose.transforms)
        if changes.composes is not None and short_digest(compose) not in changes.composes:
            warnings.warn(NOT_PROFILED, stacklevel=1)
            return [(None, steps)], {}
        diversions: dict[Any, Any] = dict.fromkeys(in_torchvision("Compose"), self.run)
        if changes.jitter:
            diversions |= dict.fromkeys(in_torchvision("ColorJitter"), self.jitter)
        if changes.affine:
            diversions[Image.Image, "transform"] = changes.affine
        return plan_of(steps, changes), diversions

    def jitter(self, step: Any, *given: Any) -> Any:
        if len(given) != 1 or not (kind_of(step) and is_rgb(given[0])):
            return NotImplemented
        return as_pillow(self.changes.jitter(step, given[0]))
