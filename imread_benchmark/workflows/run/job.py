"""Sample, audit, screen in `decode-memory`, measure the contenders in `loader-supply`, choose."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from imread_benchmark.analysis.cells import Cell, Row, campaign_rows
from imread_benchmark.analysis.diagnostics import diagnose
from imread_benchmark.analysis.evidence import load_root, load_support_set
from imread_benchmark.analysis.selection import contenders, near_best
from imread_benchmark.analysis.statistics import MARGIN_PERCENT
from imread_benchmark.artifacts.campaign import CampaignRecord
from imread_benchmark.artifacts.job import JobNote
from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.open_path import check_source
from imread_benchmark.decoders.registry import REFERENCE, environment_of, load_adapter
from imread_benchmark.execution.bench import Bench, open_bench
from imread_benchmark.execution.coordinator import run_campaign
from imread_benchmark.plans.plan import Plan
from imread_benchmark.protocols.registry import PROTOCOLS
from imread_benchmark.report.verdict import choose_decoder
from imread_benchmark.support.sets import exclusions
from imread_benchmark.workflows.calls import incomplete, leave_report, resumable
from imread_benchmark.workflows.candidates import Candidates, find_candidates
from imread_benchmark.workflows.run.answer import Answer, Recommendation
from imread_benchmark.workflows.run.options import Options
from imread_benchmark.workflows.run.preview import preview
from imread_benchmark.workflows.run.snippet import python_for
from imread_benchmark.workflows.run.stages import Stages
from imread_benchmark.workflows.sampling import Sampled, take_sample

MOST_CONTENDERS = 3
"""Half a dozen libraries wrap one codec and tie. Each costs an import of torch for every run."""
_SAID_ONCE = {"one-block", "lengthened", "shortened", "page-faults"}

ShowRanking = Callable[[list[Row]], None]


def run_job(options: Options, progress: Progress, show_ranking: ShowRanking) -> Answer:
    named = [load_adapter(name).name for name in options.decoders]
    unused = options.environments.keys() - {load_adapter(name).environment for name in named}
    named += [load_adapter(f"{REFERENCE}@{name}").name for name in sorted(unused)]
    if options.path:
        check_source(options.path)
    ArtifactRoot(options.output).check_report_is_ours()
    # No key can hold all that a function's speed rests on.
    always_fresh = any(load_adapter(name).is_function for name in named)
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
        bench.environments.add(options.environments, "--environment")
        pythons = {name: each.interpreter.python for name, each in bench.environments.named.items()}
        options = replace(options, environments=pythons)
        for name in named:
            bench.environments.of(name)
        progress.stage("taking a sample")
        memory = bench.resources.job_memory
        sampled = take_sample(options.path, options.output, options.seed, options.sample, memory)
        stages = Stages(options, sampled, bench.preflight(sampled.workload.size))
        if first := preview(named, bench, stages):
            show_ranking(first)
        found = find_candidates(named, bench, sampled.workload, stages.preflight)
        answer = Answer(
            artifact_root=options.output,
            report=bench.root.report,
            worker_python=bench.environment.interpreter.python,
            sampled=sampled,
            set_aside=found.set_aside,
            excluded=_excluded(sampled, found),
            crashed=any(audit.crashed for audit in found.audits.values()),
        )
        answer.warn(*sampled.warnings(), *found.warnings)
        label = campaign_label(options.output, sampled.package)
        _Job(bench, stages, found, label, answer).run(None if first else show_ranking)
        assert answer.campaign_id  # the screen's, at least
        leave_report(load_root(bench.root), answer.campaign_id, _note(options, answer))
        return answer


def _note(options: Options, answer: Answer) -> JobNote:
    chosen = answer.recommendation
    return JobNote(
        command=options.command,
        warnings=answer.own_warnings,
        screened_out=answer.screened_out,
        unreadable=[each for each in answer.excluded if each.kind == "unreadable"],
        unmeasured_ties=answer.unmeasured_ties,
        recommended_config_id=chosen.choice.selection.chosen.config.config_id if chosen else None,
        python=chosen.python if chosen else None,
    )


def _excluded(sampled: Sampled, found: Candidates) -> list[Exclusion]:
    unreadable = [
        Exclusion(path=error.name, decoder=None, kind="unreadable", reason=error.cause)
        for error in sampled.sample.unreadable
    ]
    return unreadable + exclusions(sampled.workload, found.audits, found.names)


@dataclass(frozen=True)
class _Job:
    bench: Bench
    stages: Stages
    candidates: Candidates
    label: str | None
    answer: Answer

    def run(self, show_ranking: ShowRanking | None) -> None:
        options, answer = self.stages.options, self.answer

        def first_ranking(record: CampaignRecord) -> None:
            if show_ranking:
                show_ranking(campaign_rows(load_root(self.bench.root), record))

        cells = self._measure(self.stages.screen(self.candidates.names), first_ranking)
        if not cells:
            return
        support = load_support_set(self.bench.root, cells[0].support_set_id)
        answer.warn(*answer.sampled.coverage_warnings(support.item_ids))
        if not options.decode_only:
            out = {
                name: "is measured in decode-memory only"
                for name in self.candidates.names
                if not load_adapter(name).contract.in_dataloader
            }
            out |= {
                name: "has no torch in its environment"
                for name in self.candidates.names
                if environment_of(name) and "torch" not in self.bench.environments.of(name).modules
            }
            near = near_best(trusted) if (trusted := self._trusted(cells)) else []
            answer.unmeasured_ties = [c.config.decoder for c in near if c.config.decoder in out]
            if options.screen:
                out |= self._screened_out([c for c in cells if c.config.decoder not in out])
            # A file that the audit excluded must not shrink the loader's settings.
            size = answer.sampled.workload.size_of(support.item_ids)
            stages = replace(self.stages, preflight=self.bench.preflight(size))
            kept = [name for name in self.candidates.names if name not in out]
            plan, warnings = stages.loader(kept, support.support_set_id)
            answer.warn(*warnings)
            if plan:
                answer.screened_out = out
                cells = self._measure(plan)
            else:
                answer.unmeasured_ties = []
        if trusted := self._trusted(cells):
            self._recommend(trusted)

    def _measure(
        self, plan: Plan, after_first_block: Callable[[CampaignRecord], None] | None = None
    ) -> list[Cell]:
        """Run a stage. Returns the cells that may be chosen from: those with every block."""
        answer = self.answer
        outcome = run_campaign(plan, self.bench, self.label, after_first_block)
        rows = outcome.rows
        answer.campaign_id = outcome.campaign.campaign_id
        answer.plans.append(plan.path)
        answer.rows += rows
        answer.failed += outcome.failed
        answer.completed += outcome.completed
        answer.skipped += outcome.skipped
        said = {warning.kind for warning in answer.warnings} & _SAID_ONCE
        answer.warnings += [w for w in diagnose(outcome.campaign, rows) if w.kind not in said]
        always_fresh = any(load_adapter(name).is_function for name in self.stages.options.decoders)
        answer.warnings += incomplete(outcome.failed, always_fresh=always_fresh)
        return [row.cell for row in rows if row.is_whole]

    def _trusted(self, cells: list[Cell]) -> list[Cell]:
        return [cell for cell in cells if not self.candidates.distrust(cell.config.decoder)]

    def _screened_out(self, cells: list[Cell]) -> dict[str, str]:
        trusted = self._trusted(cells)
        near = contenders(trusted) if trusted else []
        rivals = [cell.config.decoder for cell in near if cell.config.decoder != REFERENCE]
        # What the user has named is never cut.
        cut = [] if self.stages.options.decoders else rivals[MOST_CONTENDERS:]
        self.answer.unmeasured_ties += cut
        kept = {REFERENCE, *rivals} - set(cut)
        causes = {
            cell.config.decoder: self.candidates.distrust(cell.config.decoder)
            or f"decodes at {cell.images_per_second / near[0].images_per_second:.2f}x the rate of "
            f"{near[0].config.decoder}"
            for cell in cells
        }
        for name in cut:
            causes[name] += (
                f" and cannot be told from it, but only the fastest {MOST_CONTENDERS} go on"
            )
        causes |= {hole.run.config.decoder: "failed in the screen" for hole in self.answer.failed}
        return {name: cause for name, cause in causes.items() if name not in kept}

    def _recommend(self, cells: list[Cell]) -> None:
        protocol_id, audits = cells[0].config.protocol_id, self.candidates.audits
        rows = [row for row in self.answer.rows if row.cell.config.protocol_id == protocol_id]
        choice = choose_decoder(rows, cells, self.answer.unmeasured_ties)
        selection, config = choice.selection, choice.selection.chosen.config
        items, own = self.answer.sampled.workload.items, audits[config.decoder]
        only_jpeg = all(items[each].descriptor.format == "jpeg" for each in own.items("ok"))
        python = python_for(config, own.recipe, audits[REFERENCE].recipe or "", only_jpeg=only_jpeg)
        claim = PROTOCOLS[protocol_id].claim
        self.answer.recommendation = Recommendation(choice, claim, python)
        if selection.lead > 1 + MARGIN_PERCENT / 100:
            self.answer.warn(
                Advice(
                    "weak-evidence",
                    f"The recommendation is the cautious one of a tie: the fastest ran at "
                    f"{selection.lead:.2f}x its rate, but these blocks are too few or too noisy to "
                    "prove that.",
                    "Before you settle for it, measure afresh with more blocks.",
                )
            )
