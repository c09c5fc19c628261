"""Sample, audit, run the stages, and leave a module and a report."""

from dataclasses import replace

from imread_benchmark.analysis.diagnostics import diagnose
from imread_benchmark.analysis.evidence import load_root
from imread_benchmark.artifacts.job import JobNote
from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.files import check_ours, write_atomic
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural, size_text
from imread_benchmark.datasets.open_path import check_outside, check_source
from imread_benchmark.decoders.registry import REFERENCE, environment_of, load_adapter
from imread_benchmark.execution.bench import Bench, open_bench
from imread_benchmark.support.sets import accepted, exclusions
from imread_benchmark.workflows.calls import incomplete, leave_report, resumable
from imread_benchmark.workflows.candidates import Candidates, find_candidates
from imread_benchmark.workflows.crop_sample import (
    HR,
    Request,
    Roots,
    Sample,
    are_plain_files,
    take_sample,
)
from imread_benchmark.workflows.train.answer import Answer
from imread_benchmark.workflows.train.design import Design, Geometry
from imread_benchmark.workflows.train.module import MARK, module_text
from imread_benchmark.workflows.train.options import Options
from imread_benchmark.workflows.train.stages import Stages

MODULE = "pipeline.py"
_DEFAULT_IMAGES = 32
_OF_THE_LAST_STAGE = {"wide-interval", "outlier", "no-turns", "lengthened", "shortened"}


def compare_training(options: Options, progress: Progress) -> Answer:
    _check(options)
    always_fresh = _is_always_fresh(options)
    options = replace(options, fresh=options.fresh or always_fresh)
    with (
        resumable(fresh=options.fresh, always_fresh=always_fresh) as campaign_label,
        open_bench(
            options.output,
            progress,
            worker_python=options.worker_python,
            audits_afresh=always_fresh,
        ) as bench,
    ):
        progress.stage("taking a sample")
        sample = _sample(options, bench)
        design, workload = Design(options, sample, bench), sample.package.workload(HR)
        design.step_matrix([design.present(0)])  # so that bad flags are refused at once
        preflight = bench.preflight(workload.size)
        contenders = design.contending_decoders
        found = find_candidates([design.present_decoder, *contenders], bench, workload, preflight)
        if cause := found.set_aside.get(design.present_decoder):
            message = f"the present decoder, {design.present_decoder}, cannot be measured: {cause}"
            raise InputError(message, "give another --present-decoder")
        answer = Answer(
            artifact_root=options.output,
            report=bench.root.report,
            source=options.path,
            sample=sample,
            excluded=[*sample.exclusions, *exclusions(workload, found.audits, found.names)],
            own_warnings=[*_cautions(options, sample, bench), *found.warnings],
        )
        trusted = _contenders(found, design.present_decoder, answer.own_warnings)
        label = campaign_label(options.output, sample.package)
        (options.output / MODULE).unlink(missing_ok=True)  # it is ours, and must not outlive this
        answer.finding = Stages(design, trusted, label, answer).find()
        _conclude(answer, options, found, bench)
        return answer


def _is_always_fresh(options: Options) -> bool:
    """No run key holds all that a user's function uses."""
    named = [options.model, options.present_decoder, *options.decoders]
    return any(":" in name for name in named if name)


def _check(options: Options) -> None:
    if options.step_ms and (options.model or options.device):
        raise InputError("--step-ms stands in for the model", "leave out --model and --device")
    if not options.paired_with and (options.lr_name or options.scale):
        raise InputError("--scale and --lr-name are for pairs", "give LR with --paired-with")
    for name in filter(None, (options.present_decoder, *options.decoders)):
        if environment_of(name) or not load_adapter(name).contract.in_dataloader:
            raise InputError(f"{name} cannot be measured beside a model", "leave it out")
    for path in filter(None, (options.path, options.paired_with)):
        check_source(path)
        check_outside(options.output, path, "give --output a directory outside it")
    ArtifactRoot(options.output).check_report_is_ours()
    check_ours(options.output / MODULE, MARK, "move it, or give another --output")


def _sample(options: Options, bench: Bench) -> Sample:
    request = Request(
        roots=[Roots(options.path, options.paired_with)],
        lr_name=options.lr_name,
        scale=options.scale,
        least_side=Geometry.of(options).least_side,
        image_count=options.sample,
        seed=options.seed,
        default_images=_DEFAULT_IMAGES,
    )
    memory = bench.resources.job_memory
    return take_sample(request, options.output, "sample", memory)


def _contenders(found: Candidates, present: str, warnings: list[Advice]) -> list[str]:
    """One that refuses a file would be timed without it, and so without its fallback's cost."""
    needed, kept = accepted(found.audits, [present]), []
    for name in (name for name in found.names if not found.distrust(name)):
        if lost := needed - accepted(found.audits, [name]):
            message = f"{name} does not contend: it refuses {plural(len(lost), 'sampled file')}."
            warnings.append(Advice("set-aside", message, ""))
        else:
            kept.append(name)
    return kept


def _cautions(options: Options, sample: Sample, bench: Bench) -> list[Advice]:
    found = [Advice("input", path_text(note), "") for note in sample.notes]
    size = sum(item.size for item in sample.package.items().values())
    if (whole := size * sample.found / len(sample.headers)) > bench.resources.memory / 2:
        message = (
            f"The dataset takes about {size_text(whole)}, which the page cache may not keep. The "
            "sample was read from it, so any wait for the disk is not in this answer."
        )
        advice = "`imread-benchmark storage compare --cache cold` measures the disk."
        found.append(Advice("outgrows-memory", message, advice))
    if sample.small or sample.bad:
        message = "Some images were left out of the sample, and the module stops at such an image."
        found.append(Advice("small-images", message, "Remove them before you train."))
    if sample.was_pre_decoded or not are_plain_files([Roots(options.path, options.paired_with)]):
        message = "The source is not a folder of image files, and was measured as if it were."
        found.append(Advice("not-files", message, "The module reads such a folder."))
    return found


def _conclude(answer: Answer, options: Options, found: Candidates, bench: Bench) -> None:
    finding, last = answer.finding, answer.outcomes[-1]
    chosen = finding and finding.recommended
    if chosen and found.distrust(chosen.cell.config.decoder):
        chosen = None
    if chosen:
        config = chosen.cell.config
        recipes = found.audits[config.decoder].recipe, found.audits[REFERENCE].recipe or ""
        sample = answer.sample
        answer.python = module_text(config, *recipes, sample.lr_name, sample.formats)
        answer.module = options.output / MODULE
        write_atomic(answer.module, answer.python.encode())
    if finding and finding.all_are_held_back and not any(o.failed for o in answer.outcomes):
        message = "The best pipeline that was tried on these files still holds training back."
        advice = "`imread-benchmark storage compare` measures tiles and pre-decoded layouts."
        answer.own_warnings.append(Advice("still-waits", message, advice))
    answer.excluded += [each for each in last.record.exclusions if each.kind == "unsuitable"]
    measured = {
        warning.kind: warning
        for outcome in answer.outcomes
        for warning in diagnose(outcome.campaign, outcome.rows)
        if outcome is last or warning.kind not in _OF_THE_LAST_STAGE
    }
    answer.own_warnings = list(dict.fromkeys(answer.own_warnings))
    failed = [hole for outcome in answer.outcomes for hole in outcome.failed]
    answer.warnings = [
        *answer.own_warnings,
        *measured.values(),
        *incomplete(failed, always_fresh=_is_always_fresh(options)),
    ]
    note = JobNote(
        command=options.command,
        warnings=answer.own_warnings,
        unreadable=answer.excluded,
        recommended_config_id=chosen.cell.config.config_id if chosen else None,
        python=answer.python,
        choosing=[each.campaign.campaign_id for each in answer.outcomes if each is not last],
        training=answer.note,
    )
    leave_report(load_root(bench.root), last.campaign.campaign_id, note)
