"""A real model, which trains on each batch."""

from collections.abc import Mapping
from dataclasses import dataclass

from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.parts import Step

SMALL_SR = "small-sr"
"""The built-in model for pairs."""
# Rounded up from ResNet-50 on the CPU: weights and optimiser, and what a pixel leaves for backward.
_MODEL_BYTES, _ACTIVATION_BYTES = 512 * 2**20, 2000


@dataclass(frozen=True, kw_only=True)
class Model(Step):
    model: str
    """One of torchvision's, the built-in one, or a `module:function`."""
    device: str

    @property
    def is_on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def users_module(self) -> str | None:
        module, is_function, _ = self.model.partition(":")
        return module if is_function else None

    def function(self, scale: int | None, folder: str) -> Call:
        arguments = {"name": self.model, "device": self.device, "scale": scale, "folder": folder}
        return Call("imread_benchmark.pipeline.model_step:ModelStep", arguments)

    def memory_bytes(self, batch_pixels: int) -> int:
        return _MODEL_BYTES + (_ACTIVATION_BYTES * batch_pixels if self.is_on_cpu else 0)

    @property
    def words(self) -> list[str]:
        return [f"{self.model} on {self.device}"]

    @property
    def requirements(self) -> Mapping[str, str]:
        is_torchvisions = self.model != SMALL_SR and not self.users_module
        return {"torchvision": "torchvision"} if is_torchvisions else {}
