"""Sample, write a plan, run it, and choose a layout from its bundles."""

from dataclasses import replace
from pathlib import Path

from imread_benchmark.analysis.diagnostics import diagnose
from imread_benchmark.analysis.selection import distrusted
from imread_benchmark.analysis.storage import load_projection
from imread_benchmark.artifacts.job import JobNote
from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.files import check_ours, write_atomic
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.demonstration import EXERCISE_SIDE, exercise_folders
from imread_benchmark.datasets.open_path import check_outside, check_source
from imread_benchmark.execution.bench import Bench, open_bench
from imread_benchmark.execution.coordinator import run_campaign
from imread_benchmark.execution.disks import check_disk
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.schema import DecoderSection, Matrix, MeasurementSection, PlanFile
from imread_benchmark.protocols.registry import STORAGE_SUPPLY
from imread_benchmark.protocols.storage_supply import DEFAULT_CROP
from imread_benchmark.workflows.calls import (
    incomplete,
    keep_plan,
    leave_report,
    resumable,
)
from imread_benchmark.workflows.crop_sample import HR, Request, Roots, are_plain_files, take_sample
from imread_benchmark.workflows.outputs import results_path
from imread_benchmark.workflows.storage.answer import Answer
from imread_benchmark.workflows.storage.choice import recommend
from imread_benchmark.workflows.storage.design import Design
from imread_benchmark.workflows.storage.options import Options
from imread_benchmark.workflows.storage.steps import DECODER, MARK, Instructions
from imread_benchmark.workflows.storage.trainer_file import TrainerFile, read_trainer_file

MODULES = ("layout_loader.py", "other_layout_loader.py")
"""For the recommendation, and for its alternative."""
_RESIZED_CROP = 224
_FEW_IMAGES = 8


def compare_storage(given: Options, progress: Progress, *, output_is_given: bool = True) -> Answer:
    options, roots, trainer = _settle(given)
    paths = [path for each in roots for path in each if path]
    if not output_is_given:
        options = replace(options, output=results_path(None, paths, progress))
    _check_places(options, paths)
    is_exercise = not (given.path or given.options_file)
    with (
        resumable(fresh=options.fresh) as campaign_label,
        open_bench(options.output, progress, worker_python=options.worker_python) as bench,
    ):
        progress.stage("taking a sample")
        name = "exercise" if is_exercise else "sample"
        design = _design(options, roots, trainer, name, bench, options.sample)
        if design.images_wanted > len(design.sample.headers):
            design = _design(options, roots, trainer, name, bench, design.images_wanted)
        sample, memory = design.sample, bench.resources.job_memory
        plan = _plan(design)
        label = campaign_label(options.output, sample.package)
        answer = _measure(plan, design, bench, label, is_exercise=is_exercise)
        own = [*_cautions(answer, trainer), *design.warnings]

        def apply(config: Configuration) -> Instructions:
            plain = are_plain_files(roots) and not sample.was_pre_decoded
            bad = bool(sample.bad or answer.outcome.record.exclusions)
            return Instructions(config, roots, options.lr_name, trainer, bad, plain, sample.formats)

        own += recommend(answer, trainer.trainer if trainer else None, memory, apply)
        _leave_modules(answer)
        answer.warnings = own + answer.warnings
        note = JobNote(
            command=given.command,
            warnings=own,
            unreadable=sample.exclusions,
            layout_choices=[each.note() for each in answer.recommendations],
        )
        leave_report(answer.outcome.evidence, answer.outcome.campaign.campaign_id, note)
        return answer


def _leave_modules(answer: Answer) -> None:
    paths = [answer.artifact_root / name for name in MODULES]
    for path in paths:
        path.unlink(missing_ok=True)  # it is ours, and must not outlive its answer
    for number, each in enumerate(answer.recommendations):
        if text := each.application.standalone_python:
            write_atomic(paths[number], text.encode("utf-8", "backslashreplace"))
            application = replace(each.application, module=paths[number])
            answer.recommendations[number] = replace(each, application=application)


def _settle(given: Options) -> tuple[Options, list[Roots], TrainerFile | None]:
    """A flag overrides the trainer's file. With neither PATH nor a file, it is the exercise."""
    options, trainer = given, None
    if given.paired_with and not given.path:
        raise InputError("--paired-with has no PATH", "give the HR images too")
    roots = [Roots(given.path, given.paired_with)] if given.path else []
    if given.options_file:
        trainer = read_trainer_file(given.options_file, roots_are_given=bool(roots))
        roots = roots or trainer.roots
        names = ("crop", "workers", "batch_size", *("lr_name", "scale") * bool(roots[0].lr))
        options = given.filled(path=roots[0].hr, **{name: getattr(trainer, name) for name in names})
    elif not roots:
        roots = [Roots(*exercise_folders())]
        options = given.filled(crop=EXERCISE_SIDE, workers=0, batch_size=1)
    if not roots[0].lr and (options.lr_name or options.scale not in (None, 1)):
        raise InputError("--scale and --lr-name are for pairs", "give LR with --paired-with")
    if roots[0].lr and options.resized:
        raise InputError("a resized crop is of a single image", "leave out --resized, or the LR")
    return options, roots, trainer


def _check_places(options: Options, sources: list[Path]) -> None:
    for path in sources:
        check_source(path)
        for written in (options.output, *options.disks):
            check_outside(written, path, "give --output and --disk directories outside it")
    for disk in options.disks:
        check_disk(disk)
    ArtifactRoot(options.output).check_report_is_ours()
    for name in MODULES:
        check_ours(options.output / name, MARK, "move it, or give another --output")


def _design(
    options: Options,
    roots: list[Roots],
    trainer: TrainerFile | None,
    name: str,
    bench: Bench,
    image_count: int | None,
) -> Design:
    crop = options.crop or (_RESIZED_CROP if options.resized else DEFAULT_CROP)
    least = 1 if options.resized else crop
    request = Request(
        roots,
        options.lr_name,
        options.scale,
        least,
        image_count,
        options.seed,
        listing=trainer.listing if trainer else None,
    )
    memory = bench.resources.job_memory
    sample = take_sample(request, options.output, name, memory)
    design = Design(options, roots, crop, sample, bench.resources)
    if trainer and (window := trainer.window) and crop == (trainer.crop or DEFAULT_CROP):
        fits = all(min(sides[0].size) >= window for sides in sample.headers)
        design.crop, design.least_tile = window if fits else crop, window
        measured = "that crop" if fits else f"a crop of {crop}, since some images are smaller"
        message = (
            f"{trainer.trainer} cuts or pads each image to {window} first. This times {measured}."
        )
        design.warnings.append(Advice("input", message, ""))
    return design


def _plan(design: Design) -> Plan:
    options = design.options
    file = PlanFile(
        experiment_name="storage-compare",
        seed=options.seed,
        repetitions=options.blocks,
        matrix=Matrix(
            decoders={DECODER: DecoderSection()}, protocols={STORAGE_SUPPLY.name: design.section}
        ),
        # No warm-up pass: validation and calibration have just gone the same way.
        measurement=MeasurementSection(
            schedule="turns", warmup_passes=0, timed_passes_per_run=2, minimum_timed_seconds=0.2
        ),
    )
    return keep_plan(file, "storage", options.output, design.sample.package, HR)


def _measure(
    plan: Plan, design: Design, bench: Bench, label: str | None, *, is_exercise: bool
) -> Answer:
    options, sample = design.options, design.sample
    outcome = run_campaign(plan, bench, label)
    return Answer(
        artifact_root=options.output,
        report=bench.root.report,
        plan=plan.path,
        roots=design.roots,
        is_exercise=is_exercise,
        sample=sample,
        outcome=outcome,
        rows=outcome.rows,
        projection=load_projection(bench.root, plan.dataset),
        excluded=[*sample.exclusions, *outcome.record.exclusions],
        warnings=diagnose(outcome.campaign, outcome.rows),
    )


def _cautions(answer: Answer, trainer: TrainerFile | None) -> list[Advice]:
    sample = answer.sample
    notes = [*(trainer.notes if trainer else ()), *sample.notes]
    found = [Advice("input", path_text(note), "") for note in notes]
    if answer.is_exercise:
        message = "This is the 50-pair exercise, on cuts from scikit-image's photographs."
        advice = "The answer depends on the images. Run `imread-benchmark storage compare PATH`."
        found.append(Advice("demonstration", message, advice))
    if sample.was_pre_decoded:
        message = "The source is pre-decoded, so the plain files are PNGs made from it."
        found.append(Advice("pre-decoded-source", message, "Read the row of its own layout."))
    if sample.small:
        message = f"The crop does not fit in {plural(len(sample.small), 'image')} of the sample."
        advice = "A Dataset raises an error at each such image: remove them, or crop less."
        found.append(Advice("small-images", message, advice))
    if len(sample.headers) < _FEW_IMAGES:
        message = f"Only {plural(len(sample.headers), 'image')} could be measured."
        advice = "So few may stay in the processor's cache, which flatters pre-decoded layouts."
        found.append(Advice("few-images", message, advice))
    if DECODER in distrusted(answer.outcome.record.exclusions):
        message = f"{DECODER} gives wrong pixels for some sampled files, or crashes on them."
        advice = "The layouts are compared without them. `dataset check` finds all: remove them."
        found.append(Advice("reader-fails", message, advice))
    return found + incomplete(answer.outcome.failed)
