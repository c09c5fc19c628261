"""Take a sample of the images, and profile the built-in script on it."""

import io
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image
from pydantic import ValidationError

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.conversion.origins import Problem, refusal
from imread_benchmark.decoders.registry import environment_of, load_adapter
from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.jobs.crop_sample import HR, LR, CropSample, Request, Roots, sample_crops
from imread_benchmark.jobs.outputs import check_places, hide_samples, results_path
from imread_benchmark.plans.protocols.train_step import TrainSection
from imread_benchmark.profile import options as profile
from imread_benchmark.profile.job import ProfileAnswer, profile_script
from imread_benchmark.profile.note import ScriptProfile
from imread_benchmark.profile.script import recipe
from imread_benchmark.profile.train.options import Options

_NAME = "train"
_DEFAULT_IMAGES, _MOST_DEFAULT_WORKERS, _MADE_UP_CLASSES = 128, 8, 10


@dataclass(frozen=True)
class TrainingAnswer:
    profiled: ProfileAnswer
    sample: CropSample
    model: str | None
    device: str | None
    accelerator: str | None


def compare_training(
    options: Options, progress: Progress, on_diagnosis: Callable[[ScriptProfile], None]
) -> TrainingAnswer:
    _check(options)
    roots, resources = Roots(options.path, options.paired_with), Resources.capture()
    check_places(roots.paths, options.output)
    output = results_path(options.output, roots.paths, progress)
    ArtifactRoot(output / _NAME).check_report_is_ours()
    progress.stage("taking a sample")
    hide_samples(output / _NAME)
    sample = sample_crops(_request(options, roots), output / _NAME, "sample", resources.job_memory)
    model, workers = _checked_model(options, sample), options.present_workers
    if workers is None:
        workers = max(options.workers, default=min(resources.cores, _MOST_DEFAULT_WORKERS))
    with _script_folder(output / _NAME) as folder:
        _write_files(sample, folder)
        chosen = recipe.Recipe(
            folder=str(folder),
            scale=sample.scale if options.paired_with else None,
            crop=options.crop_side,
            resize=None if options.resized else options.resize,
            decoder=options.present_decoder and load_adapter(options.present_decoder).target,
            workers=workers,
            batch_size=options.batch_size,
            model=None if options.step_ms else model,
            device=options.device,
            seed=options.seed,
        )
        python = str(options.worker_python or sys.executable)
        asked = profile.Options(
            command=[python, "-m", recipe.__name__, json.dumps(asdict(chosen))],
            output=output,
            loader=1,
            step_ms=options.step_ms,
            accepts_other_pixels=options.accept_other_pixels,
            cache_gb=options.cache_gb,
            blocks=options.blocks,
            worker_counts=options.workers,
            built_in=profile.BuiltIn(_NAME, options.command, sample.found),
        )
        try:
            profiled = profile_script(asked, progress, on_diagnosis)
        except BenchmarkError:
            if error := _said(asked.log).get("error"):
                fix = "check --model, --device, --present-decoder and --worker-python"
                raise InputError(f"cannot train: {error}", f"{fix}; see {asked.log}") from None
            raise
    return TrainingAnswer(profiled, sample, chosen.model, **_said(asked.log))


@contextmanager
def _script_folder(root: Path) -> Iterator[Path]:
    """Beside the sample, where the next call clears what a killed one has left."""
    folder = root.absolute() / "script-images"
    with ArtifactRoot(folder).locked():
        shutil.rmtree(folder / "images", ignore_errors=True)
        files.ignore_in_git(folder, "*")
        try:
            yield folder / "images"
        finally:
            shutil.rmtree(folder)


def _check(options: Options) -> None:
    if options.step_ms and (options.model or options.device):
        raise InputError("--step-ms stands in for the model", "leave out --model and --device")
    if not options.paired_with and (options.lr_name or options.scale):
        raise InputError("--scale and --lr-name are for pairs", "give LR with --paired-with")
    name = options.present_decoder
    if name and (environment_of(name) or not load_adapter(name).contract.in_dataloader):
        raise InputError(f"{name} cannot be measured beside a model", "leave it out")


def _checked_model(options: Options, sample: CropSample) -> str:
    """The flags must agree as the keys of a plan's `train-step` do."""
    content = {
        "model": options.model,
        "device": options.device or "cpu",
        "crop": options.crop_side,
        "crop_mode": "resized" if options.resized else "patch",
        "resize": options.resize or None,
        "paired": {"lr_workload": LR, "scale": sample.scale} if options.paired_with else None,
    }
    try:
        return TrainSection.model_validate(content).step.model
    except ValidationError as error:
        found = error.errors()[0]
        raise InputError(found["msg"], found.get("ctx", {}).get("fix", "")) from None


def _request(options: Options, roots: Roots) -> Request:
    only_crops = options.paired_with or (options.resize == 0 and not options.resized)
    return Request(
        roots=[roots],
        lr_name=options.lr_name,
        scale=options.scale,
        least_side=options.crop_side if only_crops else 1,
        image_count=options.sample,
        seed=options.seed,
        default_images=_DEFAULT_IMAGES,
        subset=options.subset,
    )


def _write_files(sample: CropSample, folder: Path) -> None:
    """An image that Pillow refuses is added to the sample's bad ones, with its partner."""
    names = [name for name in (HR, LR) if name in sample.package.descriptor.workloads]
    sides = [sample.package.workload(name) for name in names]
    ordered = (sorted(side.entries, key=lambda e: e.name.rpartition(".")[0]) for side in sides)
    for number, entries in enumerate(zip(*ordered, strict=True)):
        contents = [side.read(entry.item_id) for side, entry in zip(sides, entries, strict=True)]
        try:
            for data in contents:
                Image.open(io.BytesIO(data)).load()
        except Exception as error:
            sample.bad.append(Problem(entries[0].name, f"Pillow cannot read it: {error}"))
            continue
        for side, entry, data in zip((recipe.HR, recipe.LR), entries, contents, strict=False):
            (place := folder / side / str(number % _MADE_UP_CLASSES)).mkdir(
                parents=True, exist_ok=True
            )
            (place / f"{number:06}{PurePosixPath(entry.name).suffix}").write_bytes(data)
    if not (folder / recipe.HR).exists():
        raise refusal(sample.bad, "no image can be measured: check the images")


def _said(log: Path) -> dict[str, Any]:
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    said = [line.removeprefix(recipe.SAYS) for line in lines if line.startswith(recipe.SAYS)]
    return dict(json.loads(said[-1])) if said else {}
