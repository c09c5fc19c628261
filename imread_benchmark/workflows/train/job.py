"""Sample, audit, run the stages, and leave a module and a report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from imread_benchmark.analysis.changes import gains
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.analysis.training import Finding
from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural, size_text
from imread_benchmark.decoders.registry import environment_of, load_adapter
from imread_benchmark.report.training import training_verdict
from imread_benchmark.support.sets import accepted
from imread_benchmark.workflows.candidates import Candidates
from imread_benchmark.workflows.crop_sample import CropSample, Request, Roots, are_plain_files
from imread_benchmark.workflows.job import Job, open_job
from imread_benchmark.workflows.outputs import check_places
from imread_benchmark.workflows.train.design import Design
from imread_benchmark.workflows.train.module import MARK, module_text
from imread_benchmark.workflows.train.options import Options
from imread_benchmark.workflows.train.stages import Stages

MODULE = "pipeline.py"
_DEFAULT_IMAGES = 32


@dataclass(frozen=True)
class TrainingAnswer:
    job: Job
    source: Path
    finding: Finding | None
    """From the last stage alone. None if the runs that it needs failed."""
    module: Path | None
    changes: dict[str, Ratio]
    """What each of the rival's gained, in the stages that chose it."""


def compare_training(options: Options, progress: Progress) -> TrainingAnswer:
    _check(options)
    roots = Roots(options.path, options.paired_with)
    sources, modules = roots.paths, {MODULE: MARK}
    check_places(sources, options.output)
    named = filter(None, (options.model, options.present_decoder, *options.decoders))
    has_function = any(":" in name for name in named)
    with open_job(options, progress, sources, always_fresh=has_function, modules=modules) as job:
        sample = job.sample_crops(_request(options, roots))
        job.excluded += [_relative(entry, options.path) for entry in sample.exclusions]
        job.warn(*sample.warnings(), *_cautions(roots, sample, job.bench.resources.memory))
        design = Design(options, sample, job.bench)
        design.step_matrix([design.present(0)])  # so that bad flags are refused at once
        candidates = job.audit([design.present_decoder, *design.contending_decoders])
        stages = Stages(job, design, _contenders(job, candidates, design.present_decoder))
        module = job.output / MODULE
        module.unlink(missing_ok=True)  # it is ours, and must not outlive its answer
        finding, python, search, changes = stages.find(), None, None, {}
        if finding:
            search = stages.note(finding)
            changes = gains(search.changes, [outcome.rows for outcome in job.outcomes[:-1]])
            verdict = training_verdict(finding, search, changes)
            if (config := verdict.chosen) and config.decoder not in candidates.distrusted:
                recipes = candidates.recipes(config.decoder)
                python = module_text(config, *recipes, sample.lr_name, sample.formats)
                write_atomic(module, python.encode())
            job.verdicts.append(replace(verdict, python=python))
        if finding and finding.all_are_held_back and not job.failed:
            message = "The best pipeline that was tried on these files still holds training back."
            advice = "`imread-benchmark storage compare` measures tiles and pre-decoded layouts."
            job.warn(Advice("still-waits", message, advice))
        job.excluded += [e for e in job.outcomes[-1].record.exclusions if e.kind == "unsuitable"]
        job.finish(options, choosing=job.stages[:-1], training=search)
        return TrainingAnswer(job, options.path, finding, module if python else None, changes)


def _check(options: Options) -> None:
    if options.step_ms and (options.model or options.device):
        raise InputError("--step-ms stands in for the model", "leave out --model and --device")
    if not options.paired_with and (options.lr_name or options.scale):
        raise InputError("--scale and --lr-name are for pairs", "give LR with --paired-with")
    for name in filter(None, (options.present_decoder, *options.decoders)):
        if environment_of(name) or not load_adapter(name).contract.in_dataloader:
            raise InputError(f"{name} cannot be measured beside a model", "leave it out")


def _request(options: Options, roots: Roots) -> Request:
    return Request(
        roots=[roots],
        lr_name=options.lr_name,
        scale=options.scale,
        least_side=1 if options.resize_side or options.resized else options.crop_side,
        image_count=options.sample,
        seed=options.seed,
        default_images=_DEFAULT_IMAGES,
        subset=options.subset,
    )


def _relative(entry: Exclusion, source: Path) -> Exclusion:
    """Named as the audit names files. An LR file keeps its root, which tells it from its HR."""
    path = entry.path.removeprefix(f"{path_text(source)}/")
    return entry.model_copy(update={"path": path})


def _contenders(job: Job, candidates: Candidates, present: str) -> list[str]:
    """One that refuses a file would be timed without it, and so without its fallback's cost."""
    if cause := candidates.set_aside.get(present):
        message = f"the present decoder, {present}, cannot be measured: {cause}"
        raise InputError(message, "give another --present-decoder")
    needed, kept = accepted(candidates.audits, [present]), []
    for name in (name for name in candidates.names if name not in candidates.distrusted):
        if lost := needed - accepted(candidates.audits, [name]):
            message = f"{name} does not contend: it refuses {plural(len(lost), 'sampled file')}."
            job.warn(Advice("set-aside", message, ""))
        else:
            kept.append(name)
    return kept


def _cautions(roots: Roots, sample: CropSample, memory: int) -> Iterator[Advice]:
    size = sum(item.size for item in sample.package.items().values())
    if (whole := size * sample.found / sample.taken) > memory / 2:
        message = (
            f"The dataset takes about {size_text(whole)}, which the page cache may not keep. The "
            "sample was read from it, so any wait for the disk is not in this answer."
        )
        advice = "`imread-benchmark storage compare --cache cold` measures the disk."
        yield Advice("outgrows-memory", message, advice)
    if sample.small or sample.bad:
        message = "Some images were left out of the sample, and the module stops at such an image."
        yield Advice("small-images", message, "Remove them before you train.")
    if sample.was_pre_decoded or not are_plain_files([roots]):
        message = "The source is not a folder of image files, and was measured as if it were."
        advice = "The module reads only such a folder. `profile` measures your own reader."
        yield Advice("not-files", message, advice)
