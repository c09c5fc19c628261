"""One step of training: transfer, forward, backward and optimiser."""

import difflib
import inspect
import math
import sys
from typing import Any

import torch
from torch import nn

from imread_benchmark.decoders.function import import_function
from imread_benchmark.pipeline.consumers.model import SMALL_SR

_CLASSES = 1000
"""As torchvision's classifiers have. A sample cannot tell how many the dataset has."""


class ModelError(Exception):
    """The model cannot be built or trained as it was asked for."""


class ModelStep:
    """With a `scale`, it learns HR from LR; without, the class of an image."""

    def __init__(self, name: str, device: str, scale: int | None, folder: str):
        self._device = torch.device(device)
        self._is_on_gpu = self._device.type == "cuda"
        if self._is_on_gpu and self._device.index is not None:
            torch.cuda.set_device(self._device)
        self._model = _build(name, scale, folder).to(self._device).train()
        weights = self._model.parameters()
        self._optimiser: torch.optim.Optimizer
        if scale:
            self._optimiser = torch.optim.Adam(weights, lr=1e-3)
        else:
            self._optimiser = torch.optim.SGD(weights, lr=1e-2, momentum=0.9)

    def __call__(self, batch: Any) -> float:
        """Returns the loss, once the device has finished."""
        inputs, target = (batch["lr"], batch["hr"]) if isinstance(batch, dict) else batch
        inputs = _floats(inputs.to(self._device, non_blocking=True))
        target = target.to(self._device, non_blocking=True)
        loss = _loss(self._model(inputs), target)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        if self._is_on_gpu:  # or this step's kernels would pass for the next wait for data
            torch.cuda.synchronize(self._device)
        if not math.isfinite(value := float(loss.detach())):
            raise ModelError(f"the loss is {value}: the model does not train")
        return value


def _floats(images: torch.Tensor) -> torch.Tensor:
    return images if images.is_floating_point() else images / 255


def _loss(output: Any, target: torch.Tensor) -> Any:
    while isinstance(output, (tuple, list, dict)):  # with auxiliary heads, the first is the main
        output = next(iter(output.values() if isinstance(output, dict) else output))
    shape = tuple(getattr(output, "shape", ()))
    if shape == target.shape and target.ndim == 4:
        return nn.functional.l1_loss(output, _floats(target))
    if len(shape) == 2 and target.ndim == 1:
        # Smoothed, or a model that has learnt the sample by heart would compute on denormals.
        return nn.functional.cross_entropy(output, target % shape[1], label_smoothing=0.1)
    wanted = tuple(target.shape) if target.ndim == 4 else f"({len(target)}, classes)"
    raise ModelError(f"it returns {shape or type(output).__name__}, not the shape {wanted}")


def _build(name: str, scale: int | None, folder: str) -> nn.Module:
    if ":" in name:
        return _users(name, {"num_classes": _CLASSES, "scale": scale}, folder)
    if name == SMALL_SR:
        return _small_sr(scale or 1)
    from torchvision import models

    if name not in (known := models.list_models(models)):
        near = ", ".join(difflib.get_close_matches(name, known)) or "resnet18"
        raise ModelError(f"torchvision has no such classifier; it has, for one, {near}")
    model: nn.Module = models.get_model(name, weights=None)
    return model


def _users(name: str, offered: dict[str, int | None], folder: str) -> nn.Module:
    if folder not in sys.path:
        sys.path.append(folder)
    function = import_function(name)
    parameters = inspect.signature(function).parameters
    taken = [
        key for key, each in parameters.items() if each.default is each.empty or key == "scale"
    ]
    model = function(**{key: value for key, value in offered.items() if value and key in taken})
    if not isinstance(model, nn.Module):
        raise ModelError(f"it returns {type(model).__name__}, not a torch.nn.Module")
    return model


def _small_sr(scale: int) -> nn.Module:
    """Four convolutions at LR's size, then a pixel shuffle."""
    layers: list[nn.Module] = []
    for before, after in ((3, 64), (64, 64), (64, 32)):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(32, 3 * scale**2, 3, padding=1), nn.PixelShuffle(scale))
