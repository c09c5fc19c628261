"""Sample, write a plan, run it, and choose a layout from its bundles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.demonstration import EXERCISE_SIDE, exercise_folders
from imread_benchmark.evidence.storage import load_projection
from imread_benchmark.evidence.support_set import distrusted
from imread_benchmark.jobs.crop_sample import CropSample, Request, Roots, are_plain_files
from imread_benchmark.jobs.job import Job, open_job
from imread_benchmark.jobs.outputs import check_places
from imread_benchmark.measure.disks import check_disk
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.storage import IF_LOSSY
from imread_benchmark.storage.choice import MODULES, Recommendation, recommend
from imread_benchmark.storage.design import FROZEN_SECONDS, Design
from imread_benchmark.storage.options import Options
from imread_benchmark.storage.steps import DECODER, MARK, InPlace, Instructions
from imread_benchmark.storage.trainer_file import TrainerFile, read_trainer_file

_FEW_IMAGES = 8


@dataclass(frozen=True)
class StorageAnswer:
    job: Job
    roots: list[Roots]
    is_exercise: bool
    is_for_a_classifier: bool
    projection: float | None
    recommendations: list[Recommendation]
    """One for each of the job's verdicts."""


def compare_storage(given: Options, progress: Progress) -> StorageAnswer:
    options, roots, trainer = _settle(given)
    sources = [path for sides in roots for path in sides.paths]
    check_places(sources, options.output, options.disks)
    for disk in options.disks:
        check_disk(disk)
    is_exercise = not (given.path or given.options_file)
    with open_job(options, progress, sources, modules=dict.fromkeys(MODULES, MARK)) as job:
        design = _design(job, options, roots, trainer, "exercise" if is_exercise else "sample")
        sample, record = (
            design.sample,
            job.measure("storage", design.plan, frozen_seconds=FROZEN_SECONDS).record,
        )
        job.excluded += [*sample.exclusions, *record.exclusions]
        job.warn(*_cautions(job, sample, trainer, is_exercise=is_exercise), *design.warnings)

        kept = None
        if sample.kept_as:
            kept = InPlace(sample.kept_as, has_class_numbers=not sample.has_unnumbered_labels)
            if design.section.labelled and not kept.has_class_numbers:
                message = "The labels are text, so the printed Dataset gives images alone."
                job.warn(Advice("input", message, "Give it labelled=True and classes=[...]."))

        def instructions_for(config: Configuration) -> Instructions:
            plain = are_plain_files(roots) and not sample.was_pre_decoded
            bad = bool(sample.bad or record.exclusions)
            return Instructions(
                config,
                roots,
                options.lr_name,
                trainer,
                bad,
                plain,
                sample.formats,
                subset=options.subset,
                kept=kept,
            )

        projection = load_projection(job.session.root, record.dataset)
        found = recommend(job, trainer.trainer if trainer else None, projection, instructions_for)
        choices, classifies = [choice for choice, _ in found], options.resized and not trainer
        if classifies:  # the page leaves out traiNNer's layout, as the short answer does
            choices[1:] = [choice for choice in choices[1:] if choice.audience == IF_LOSSY]
        job.finish(given, layout_choices=choices)
        return StorageAnswer(job, roots, is_exercise, classifies, projection, found)


def _settle(given: Options) -> tuple[Options, list[Roots], TrainerFile | None]:
    """A flag overrides the trainer's file. With neither PATH nor a file, it is the exercise."""
    options, trainer = given, None
    if given.paired_with and not given.path:
        raise InputError("--paired-with has no PATH", "give the HR images too")
    roots = [Roots(given.path, given.paired_with)] if given.path else []
    if given.options_file:
        trainer = read_trainer_file(given.options_file, roots_are_given=bool(roots))
        roots = roots or trainer.roots
        names = ["crop", "workers", "batch_size"]
        if roots[0].lr:
            names += ["lr_name", "scale"]
        options = given.filled(path=roots[0].hr, **{name: getattr(trainer, name) for name in names})
    elif not roots:
        roots = [Roots(*exercise_folders())]
        options = given.filled(crop=EXERCISE_SIDE, workers=0, batch_size=1)
    if not roots[0].lr and (options.lr_name or options.scale not in (None, 1)):
        raise InputError("--scale and --lr-name are for pairs", "give LR with --paired-with")
    if roots[0].lr and options.resized:
        raise InputError("a resized crop is of a single image", "leave out --resized, or the LR")
    return options, roots, trainer


def _design(
    job: Job, options: Options, roots: list[Roots], trainer: TrainerFile | None, name: str
) -> Design:
    """It takes the sample, and a larger one if the design asks for that."""
    least = 1 if options.resized else options.crop_side
    request = Request(roots, options.lr_name, options.scale, least, options.sample, options.seed)
    request = replace(request, subset=options.subset)
    if trainer:
        request = replace(request, listing=trainer.listing)
    design = Design(options, trainer, job.sample_crops(request, name), job.session)
    if design.images_wanted <= design.sample.taken:
        return design
    larger = job.sample_crops(replace(request, image_count=design.images_wanted), name)
    return Design(options, trainer, larger, job.session)


def _cautions(
    job: Job, sample: CropSample, trainer: TrainerFile | None, *, is_exercise: bool
) -> Iterator[Advice]:
    for note in trainer.notes if trainer else ():
        yield Advice("input", path_text(note), "")
    yield from sample.warnings()
    if is_exercise:
        message = "This is the 50-pair exercise, on cuts from scikit-image's photographs."
        advice = "The answer depends on the images. Run `imread-benchmark storage compare PATH`."
        yield Advice("demonstration", message, advice)
    if sample.was_pre_decoded:
        message = "The source is pre-decoded, so the plain files are PNGs made from it."
        yield Advice("pre-decoded-source", message, "Read the row of its own layout.")
    if sample.small:
        message = f"The crop does not fit in {plural(len(sample.small), 'image')} of the sample."
        advice = "A Dataset raises an error at each such image: remove them, or crop less."
        yield Advice("small-images", message, advice)
    if sample.taken < _FEW_IMAGES:
        message = f"Only {plural(sample.taken, 'image')} could be measured."
        advice = "So few may stay in the processor's cache, which flatters pre-decoded layouts."
        yield Advice("few-images", message, advice)
    if DECODER in distrusted(job.excluded):
        message = f"{DECODER} gives wrong pixels for some sampled files, or crashes on them."
        advice = "The layouts are compared without them. `dataset check` finds all: remove them."
        yield Advice("reader-fails", message, advice)
