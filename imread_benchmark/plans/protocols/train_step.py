"""`train-step` and `simulated-step`: the pipeline of `storage-supply` feeds a model, or a sleep."""

import re
from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from imread_benchmark.core.typed import Word, mistake
from imread_benchmark.decoders.registry import is_function_name, normal_name
from imread_benchmark.layouts.layout import STREAMED
from imread_benchmark.pipeline.consumers.model import SMALL_SR, Model
from imread_benchmark.pipeline.consumers.sleep import Sleep
from imread_benchmark.pipeline.parts import Step
from imread_benchmark.plans.protocols.profiles import Crop
from imread_benchmark.plans.protocols.protocol import Planned
from imread_benchmark.plans.protocols.storage_supply import LayoutNames, StorageSection

DEFAULT_MODEL = "resnet18"
CLASSIFIER_CROP = 224
MINIMUM_STEP_MS = 0.1
MAXIMUM_STEP_MS = 60_000
DEVICE = re.compile(r"cpu|cuda(:\d{1,3})?")


def _model(typed: str) -> str:
    name = normal_name(typed)
    if not (re.fullmatch(r"[\w-]{1,80}", name) or is_function_name(name)):
        fix = f"write one of torchvision's, {SMALL_SR}, or module:function as you would import it"
        raise mistake(f"'{typed[:80]}' is not a model's name", fix)
    return name


def _device(typed: str) -> str:
    if not DEVICE.fullmatch(typed):
        raise mistake(f"'{typed[:80]}' is not a device", "write cpu, cuda or cuda:N")
    return typed


class _StepSection(StorageSection):
    layouts: LayoutNames = Field(default=["files"])
    crop: Crop = CLASSIFIER_CROP
    ceiling: bool = Field(default=True, description="Measure the control that ratios are to.")

    @property
    @abstractmethod
    def step(self) -> Step: ...

    @model_validator(mode="after")
    def _is_warm(self) -> Self:
        if any("cold" in (disk.cache or self.cache) for disk in self.disks):
            fix = "measure a cold disk with storage-supply"
            raise mistake("steps go round the sample, so only their first reads could be cold", fix)
        return self

    @model_validator(mode="after")
    def _reads_by_key(self) -> Self:
        for name in {container.name for container in STREAMED} & set(self.layouts):
            raise mistake(f"a step is not measured on {name}", "measure it with storage-supply")
        return self

    def expand(self) -> list[Planned]:
        planned = [
            Planned(replace(pipeline, consumer=self.step), decoder)
            for pipeline, decoder in super().expand()
        ]
        ceilings = [Planned(one.pipeline.baseline) for one in planned] if self.ceiling else []
        return planned + ceilings

    @classmethod
    def content(cls, planned: list[Planned]) -> dict[str, Any]:
        others = [one for one in planned if not one.pipeline.is_ceiling]
        step = others[0].pipeline.consumer
        keys = (
            {"step_ms": step.step_microseconds / 1000} if isinstance(step, Sleep) else step.settings
        )
        return {**super().content(others), **keys, "ceiling": len(others) < len(planned)}


class TrainSection(_StepSection):
    model: Annotated[str, AfterValidator(_model)] | None = Field(
        default=None, description=f"By default {DEFAULT_MODEL}; for pairs, {SMALL_SR}."
    )
    device: Word[Annotated[str, AfterValidator(_device)]] = "cpu"

    @model_validator(mode="after")
    def _model_suits(self) -> Self:
        model = self.step.model
        if model == SMALL_SR and not self.paired:
            raise mistake(f"{SMALL_SR} learns from pairs", "give the LR images too")
        if self.paired and model != SMALL_SR and not is_function_name(model):
            fix = f"for pairs, write {SMALL_SR} or a module:function"
            raise mistake(f"{model} would be a classifier", fix)
        if self.device == "cpu" and any(each.pin_memory for each in self.worker_profiles):
            raise mistake("pinned memory is for a GPU", "remove pin_memory, or write device: cuda")
        return self

    @property
    def step(self) -> Model:
        model = self.model or (SMALL_SR if self.paired else DEFAULT_MODEL)
        return Model(model=model, device=self.device)


class SimulatedSection(_StepSection):
    step_ms: float = Field(ge=MINIMUM_STEP_MS, le=MAXIMUM_STEP_MS)

    @property
    def step(self) -> Sleep:
        return Sleep(step_microseconds=round(1000 * self.step_ms))
