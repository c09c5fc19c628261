"""`train-step` and `simulated-step`: the pipeline of `storage-supply` feeds a model, or a sleep."""

import re
from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from imread_benchmark.core.typed import OneOrMany, Word, mistake
from imread_benchmark.decoders.contract import Contract
from imread_benchmark.decoders.registry import is_function_name, lead, module_digest, normal_name
from imread_benchmark.layouts.layout import FILES, SMALL_SR
from imread_benchmark.protocols.loader import Crop
from imread_benchmark.protocols.protocol import (
    Footprint,
    Settings,
    Training,
    WorkloadSize,
)
from imread_benchmark.protocols.storage_supply import (
    LayoutName,
    StorageSection,
    StorageSettings,
    StorageSupply,
)

DEFAULT_MODEL = "resnet18"
CLASSIFIER_CROP = 224
MAXIMUM_STEP_MS = 60_000
DEVICE = re.compile(r"cpu|cuda(:\d{1,3})?")
# Rounded up from ResNet-50 on the CPU: weights and optimiser, and what a pixel leaves for backward.
_MODEL_BYTES, _ACTIVATION_BYTES = 512 * 2**20, 2000
_OF_THE_CEILING = (
    *("model", "device", "step_microseconds", "batch_size"),
    *("crop", "crop_mode", "resize", "lr_workload", "scale", "cache"),
)


class StepSettings(StorageSettings):
    model: str | None = None
    device: str | None = None
    step_microseconds: int | None = None
    ceiling: bool | None = None

    @property
    def layout_text(self) -> str:
        return "ceiling" if self.ceiling else super().layout_text

    @property
    def step_text(self) -> str:
        if self.step_microseconds:
            return f"simulated step of {self.step_microseconds / 1000:g} ms"
        return f"{self.model} on {self.device}"


def ceiling_of(settings: Settings) -> Settings:
    """The control: the same step, on batches that are at hand."""
    # The allocator serves a model on the CPU too.
    keys = (*_OF_THE_CEILING, *["allocator"] * (settings.get("device") == "cpu"))
    kept = {key: value for key, value in settings.items() if key in keys}
    return kept | {"layout": FILES.name, "workers": 0, "ceiling": True}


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
    layouts: OneOrMany[LayoutName] = Field(default=["files"], min_length=1, max_length=8)
    crop: Crop = CLASSIFIER_CROP
    ceiling: bool = Field(default=True, description="Measure the control that ratios are to.")

    @property
    @abstractmethod
    def step(self) -> Settings: ...

    @model_validator(mode="after")
    def _is_warm(self) -> Self:
        if any("cold" in (disk.cache or self.cache) for disk in self.disks):
            fix = "measure a cold disk with storage-supply"
            raise mistake("steps go round the sample, so only their first reads could be cold", fix)
        return self

    def expand(self) -> list[Settings]:
        pipelines = [{**each, **self.step} for each in super().expand()]
        return [*pipelines, *map(ceiling_of, pipelines if self.ceiling else ())]

    @classmethod
    def content(cls, settings: list[Settings]) -> dict[str, Any]:
        pipelines = [each for each in settings if not each.get("ceiling")]
        first = StepSettings.model_validate(settings[0])
        step: dict[str, Any] = {"model": first.model, "device": first.device}
        if first.step_microseconds:
            step = {"step_ms": first.step_microseconds / 1000}
        return super().content(pipelines) | step | {"ceiling": len(pipelines) < len(settings)}


class TrainSection(_StepSection):
    model: Annotated[str, AfterValidator(_model)] | None = Field(
        default=None, description=f"By default {DEFAULT_MODEL}; for pairs, {SMALL_SR}."
    )
    device: Word[Annotated[str, AfterValidator(_device)]] = "cpu"

    @model_validator(mode="after")
    def _model_suits(self) -> Self:
        model = str(self.step["model"])
        if model == SMALL_SR and not self.paired:
            raise mistake(f"{SMALL_SR} learns from pairs", "give the LR images too")
        if self.paired and model != SMALL_SR and not is_function_name(model):
            fix = f"for pairs, write {SMALL_SR} or a module:function"
            raise mistake(f"{model} would be a classifier", fix)
        if self.device == "cpu" and any(each.pin_memory for each in self.worker_profiles):
            raise mistake("pinned memory is for a GPU", "remove pin_memory, or write device: cuda")
        return self

    @property
    def step(self) -> Settings:
        model = self.model or (SMALL_SR if self.paired else DEFAULT_MODEL)
        return {"model": model, "device": self.device}


class SimulatedSection(_StepSection):
    step_ms: float = Field(ge=0.1, le=MAXIMUM_STEP_MS)

    @property
    def step(self) -> Settings:
        return {"step_microseconds": round(1000 * self.step_ms)}


class _Stepping(StorageSupply):
    method_version = 1
    trial = "imread_benchmark.worker.train_step:TrainStep"
    mixes_environments = False  # its torch would run the model too, against our ceiling

    def footprint(
        self, settings: Settings, contract: Contract, workload: WorkloadSize, default_start: str
    ) -> Footprint:
        own = StepSettings.model_validate(settings)
        pipeline = super().footprint(settings, contract, workload, default_start)
        pixels = own.batch_size * (own.crop // (own.scale or 1)) ** 2
        model = _MODEL_BYTES + _ACTIVATION_BYTES * pixels * (own.device == "cpu")
        return replace(pipeline, memory=pipeline.memory + model * bool(own.model))

    def requirements(self, settings: Settings) -> dict[str, str]:
        model = str(settings.get("model", SMALL_SR))
        theirs = model != SMALL_SR and not is_function_name(model)
        return super().requirements(settings) | ({"torchvision": "torchvision"} if theirs else {})

    def readers(
        self, settings: Settings, decoders: list[tuple[str, int | None]]
    ) -> list[tuple[str, int | None]]:
        return [lead(decoders)] if settings.get("ceiling") else super().readers(settings, decoders)

    def training(self, settings: Settings) -> Training:
        own = StepSettings.model_validate(settings)
        return Training(own.model, own.device, bool(own.ceiling), own.step_text)

    def gpu(self, settings: Settings) -> str | None:
        device = str(settings.get("device", "cpu"))
        return super().gpu(settings) if device == "cpu" else device

    def code_digest(self, settings: Settings) -> str | None:
        module, is_function, _ = str(settings.get("model", "")).partition(":")
        return module_digest(module) if is_function else None

    def baseline_settings(self, settings: Settings) -> Settings:
        return ceiling_of(settings)

    def describe(self, settings: Settings) -> str:
        own = StepSettings.model_validate(settings)
        return f"{own.description}, {own.step_text}"


class TrainStep(_Stepping):
    name = "train-step"
    claim = "training"
    section = TrainSection


class SimulatedStep(_Stepping):
    name = "simulated-step"
    claim = "loader-sizing"
    section = SimulatedSection
