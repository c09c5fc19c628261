"""Sample, audit, screen in `decode-memory`, measure the contenders in `loader-supply`, choose."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.progress import Progress
from imread_benchmark.decode.options import Options
from imread_benchmark.decode.snippets import python_for
from imread_benchmark.decode.stages import (
    DECODE_ONLY_SECONDS,
    LOADER_SECONDS,
    SCREEN_SECONDS,
    Stages,
)
from imread_benchmark.decoders.registry import (
    REFERENCE,
    environment_of,
    in_environment,
    load_adapter,
)
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.cells import Cell, Row, campaign_rows
from imread_benchmark.evidence.reader import load_root, load_support_set
from imread_benchmark.evidence.selection import choosable, contenders, near_best
from imread_benchmark.evidence.statistics import MARGIN_PERCENT
from imread_benchmark.jobs.candidates import Candidates
from imread_benchmark.jobs.file_sample import FileSample
from imread_benchmark.jobs.job import Job, open_job
from imread_benchmark.report.verdict import decoder_verdict

MODULE, MARK = "fast_decoder.py", '"""Written by imread-benchmark run'
MOST_CONTENDERS = 3
"""Half a dozen libraries wrap one codec and tie, and each costs a run at every worker count."""


@dataclass
class RunAnswer:
    job: Job
    sample: FileSample
    candidates: Candidates
    screened_out: dict[str, str] = field(default_factory=dict)
    """Decoders that were not measured in the DataLoader, and why."""
    unmeasured_ties: list[str] = field(default_factory=list)
    """Those of them that tied for the fastest decoding."""
    module: Path | None = None
    """The recommendation's code."""

    @property
    def rows(self) -> list[Row]:
        return [row for outcome in self.job.outcomes for row in outcome.rows]


def run_job(
    options: Options, progress: Progress, show_ranking: Callable[[list[Row]], None]
) -> RunAnswer:
    named = [load_adapter(name).name for name in options.decoders]
    unused = options.environments.keys() - set(map(environment_of, named))
    named += [load_adapter(in_environment(REFERENCE, name)).name for name in sorted(unused)]
    has_function = any(load_adapter(name).is_function for name in named)
    sources = [options.path] if options.path else []
    with open_job(
        options, progress, sources, always_fresh=has_function, modules={MODULE: MARK}
    ) as job:
        session = job.session
        session.environments.add(options.environments, "--environment")
        for name in named:
            session.environments.of(name)  # refuses a decoder whose environment was not given
        sample = job.sample_files(options)
        job.excluded += sample.exclusions
        job.warn(*sample.warnings())
        stages = Stages(options, session.preflight(sample.workload.size))

        def show_first_block(record: CampaignRecord) -> None:
            show_ranking(campaign_rows(load_root(session.root), record))

        answer = RunAnswer(job, sample, job.audit(named))
        plan = stages.screen(answer.candidates.names)
        seconds = DECODE_ONLY_SECONDS if options.decode_only else SCREEN_SECONDS
        screen = job.measure("screen", plan, show_first_block, frozen_seconds=seconds)
        if cells := choosable(screen.rows):
            support = load_support_set(session.root, cells[0].support_set_id)
            job.warn(*sample.coverage_warnings(support.item_ids))
            if not options.decode_only:
                # A file that the audit excluded must not shrink the DataLoader's settings.
                preflight = session.preflight(sample.workload.size_of(support.item_ids))
                _measure_contenders(answer, screen.rows, Stages(options, preflight))
        _recommend(answer)
        job.finish(
            options, screened_out=answer.screened_out, unmeasured_ties=answer.unmeasured_ties
        )
        return answer


def _measure_contenders(answer: RunAnswer, screen: list[Row], stages: Stages) -> None:
    job, candidates, options = answer.job, answer.candidates, stages.options
    left_out = {}
    for name in candidates.names:
        if environment_of(name) and stages.preflight.lacks(name, "torch"):
            left_out[name] = "has no torch in its environment"
        elif not load_adapter(name).contract.in_dataloader:
            left_out[name] = "is measured in decode-memory only"
    trusted = choosable(screen, candidates.distrusted)
    ties = [c.config.decoder for c in near_best(trusted) if c.config.decoder in left_out]
    if not options.keeps_all:
        near = contenders(choosable(screen, {*left_out, *candidates.distrusted}))
        rivals = [cell.config.decoder for cell in near if cell.config.decoder != REFERENCE]
        cut = [] if options.decoders else rivals[MOST_CONTENDERS:]  # never what the user named
        timed = [row.cell for row in screen if not row.lacks_runs]
        losers = _causes_of_losing(
            answer, [c for c in timed if c.config.decoder not in left_out], near
        )
        for name in cut:
            losers[name] += (
                f" and cannot be told from it, but only the fastest {MOST_CONTENDERS} go on"
            )
        going_on = {REFERENCE, *rivals} - set(cut)
        left_out |= {name: cause for name, cause in losers.items() if name not in going_on}
        ties += cut
    kept = [name for name in candidates.names if name not in left_out]
    plan, warnings = stages.loader(kept, screen[0].cell.support_set_id)
    job.warn(*warnings)
    if plan:
        answer.screened_out, answer.unmeasured_ties = left_out, ties
        job.measure("loader", plan, frozen_seconds=LOADER_SECONDS)


def _causes_of_losing(answer: RunAnswer, cells: list[Cell], near: list[Cell]) -> dict[str, str]:
    causes = {
        cell.config.decoder: answer.candidates.distrusted.get(cell.config.decoder)
        or _shortfall(cell, near[0])
        for cell in cells
    }
    failed = (failure.run.config.decoder for failure in answer.job.failed)
    return causes | dict.fromkeys(failed, "failed in the screen")


def _shortfall(cell: Cell, best: Cell) -> str:
    ratio = cell.ratio_to(best)
    assert ratio  # they have one support set
    return f"decodes at {ratio.value:.2f}x the rate of {best.config.decoder}"


def _recommend(answer: RunAnswer) -> None:
    """From the last stage alone."""
    job, candidates, rows = answer.job, answer.candidates, answer.job.outcomes[-1].rows
    (job.output / MODULE).unlink(missing_ok=True)  # it is ours, and must not outlive its answer
    if not (cells := choosable(rows, candidates.distrusted)):
        return
    verdict = decoder_verdict(rows, cells, answer.unmeasured_ties)
    assert verdict.selection
    config, items = verdict.selection.chosen.config, answer.sample.workload.items
    readable = candidates.audits[config.decoder].items("ok")
    only_jpeg = all(items[item_id].descriptor.format == "jpeg" for item_id in readable)
    python = python_for(config, *candidates.recipes(config.decoder), only_jpeg=only_jpeg)
    job.verdicts.append(replace(verdict, python=python))
    answer.module = job.output / MODULE
    write_atomic(answer.module, f'{MARK}."""\n\n{python}\n'.encode())
    if (lead := verdict.selection.lead) > 1 + MARGIN_PERCENT / 100:
        message = (
            f"The recommendation is the cautious one of a tie: the fastest ran at {lead:.2f}x its "
            "rate, but these blocks are too few or too noisy to prove that."
        )
        advice = "Before you settle for it, measure afresh with more blocks."
        job.warn(Advice("weak-evidence", message, advice))
