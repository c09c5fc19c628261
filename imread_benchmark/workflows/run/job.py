"""Sample, audit, screen in `decode-memory`, measure the contenders in `loader-supply`, choose."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from imread_benchmark.analysis.cells import Cell, Row, campaign_rows
from imread_benchmark.analysis.diagnostics import diagnose
from imread_benchmark.analysis.loader import load_root, load_support_set
from imread_benchmark.analysis.selection import contenders, select
from imread_benchmark.artifacts.campaign import CampaignRecord
from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import BenchmarkError, InterruptError
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.sources import check_source
from imread_benchmark.decoders.registry import REFERENCE, decoder_names, load_adapter, load_adapters
from imread_benchmark.execution.bench import Bench, open_bench
from imread_benchmark.execution.coordinator import run_campaign
from imread_benchmark.plans.plan import Plan
from imread_benchmark.protocols.registry import PROTOCOLS
from imread_benchmark.support.audit import Audit
from imread_benchmark.support.sets import check_reference, exclusions, shortfall
from imread_benchmark.workflows.run.answer import Answer, Recommendation
from imread_benchmark.workflows.run.options import Options
from imread_benchmark.workflows.run.recipe import python_for
from imread_benchmark.workflows.run.stages import MEMORY_FRACTION, TIMEOUT_SECONDS, Stages
from imread_benchmark.workflows.run.workload import take_sample


def run_job(
    options: Options, progress: Progress, show_ranking: Callable[[list[Row]], None]
) -> Answer:
    named = [load_adapter(name).name for name in options.decoders]
    if options.path:
        check_source(options.path)
    with open_bench(options.output, progress, worker_python=options.worker_python) as bench:
        progress.stage("taking a sample")
        sampled = take_sample(options, int(bench.resources.memory * MEMORY_FRACTION))
        stages = Stages(options, sampled, bench.preflight(sampled.workload, MEMORY_FRACTION))
        job = _Job(bench, stages, _label(options), Answer(options.output, sampled))
        try:
            job.run(sorted({REFERENCE, *(named or decoder_names())}), show_ranking)
        except InterruptError as error:
            fix = "run the same command without --fresh to resume" if options.fresh else error.fix
            raise InterruptError(error.message, fix) from None
        return job.answer


def _label(options: Options) -> str | None:
    """`--fresh` starts a new campaign, and later calls go on with that one."""
    path = options.output / "label.txt"
    if options.fresh:
        write_atomic(path, uuid.uuid4().hex.encode())
    return path.read_text(errors="replace").strip() if path.exists() else None


@dataclass
class _Job:
    bench: Bench
    stages: Stages
    label: str | None
    answer: Answer
    audits: dict[str, Audit] = field(default_factory=dict)

    def run(self, names: list[str], show_ranking: Callable[[list[Row]], None]) -> None:
        options, answer = self.stages.options, self.answer
        answer.warnings += answer.sampled.warnings()
        decoders = self._audit(names)
        shown: list[CampaignRecord] = []

        def first_ranking(record: CampaignRecord) -> None:
            if not shown:
                shown.append(record)
                show_ranking(campaign_rows(load_root(self.bench.root), record))

        cells = self._measure(self.stages.screen(decoders), first_ranking)
        if not cells:
            return
        support = load_support_set(self.bench.root, cells[0].support_set_id)
        answer.warnings += answer.sampled.coverage_warnings(support.item_ids)
        if not options.decode_only:
            kept = self._screen(cells) if options.screen else decoders
            plan, warnings = self.stages.loader(kept, support.support_set_id)
            answer.warnings += warnings
            if plan:
                cells = self._measure(plan)
            else:
                answer.screened_out.clear()
        if trusted := [cell for cell in cells if not self._distrust(cell.config.decoder)]:
            self._recommend(trusted)

    def _audit(self, names: list[str]) -> list[str]:
        """The decoders that can be measured. The others are set aside, each with its reason."""
        answer, workload = self.answer, self.answer.sampled.workload

        def set_aside(name: str, cause: str, fix: str) -> None:
            answer.set_aside[name] = cause
            answer.warnings.append(Advice("set-aside", f"{name} was set aside: {cause}.", fix))

        adapters, broken = load_adapters(names)
        for name, error in broken.items():
            set_aside(name, error.message, f"To measure it, {error.fix}.")
        for adapter in adapters:
            if obstacle := self.stages.screen_obstacle(adapter.name):
                if adapter.name == REFERENCE:
                    message = f"decoding the sample with Pillow {obstacle.message}"
                    raise BenchmarkError(message, "allow more memory, or remove the largest images")
                set_aside(adapter.name, f"it {obstacle.message}", "To measure it, allow more.")
        names = [name for name in names if name not in answer.set_aside]
        self.audits = self.bench.audit(workload, names, TIMEOUT_SECONDS, self.stages.preflight)
        check_reference(workload, self.audits)
        for name in names:
            answer.crashed |= self.audits[name].crashed
            if defect := self.audits[name].defect:
                set_aside(name, f"it {defect.cause}", f"To measure it: {defect.fix}")
            elif cause := shortfall(workload, self.audits, name):
                set_aside(name, f"it {cause}", "It does not suit these images.")
        names = [name for name in names if name not in answer.set_aside]
        answer.excluded = [
            Exclusion(path=error.name, decoder=None, kind="unreadable", reason=error.cause)
            for error in answer.sampled.sample.unreadable
        ] + exclusions(workload, self.audits, names)
        for name in names:
            if cause := self._distrust(name):
                message = f"{name} is never recommended here: it {cause}."
                answer.warnings.append(Advice("untrusted", message, "No fallback can catch that."))
        return names

    def _distrust(self, name: str) -> str | None:
        audit = self.audits[name]
        if wrong := audit.items("wrong-pixels"):
            return f"gives wrong pixels, with no error, for {plural(len(wrong), 'file')}"
        if crashed := audit.items("crashed"):
            return f"crashes or hangs on {plural(len(crashed), 'file')}"
        return None

    def _measure(
        self, plan: Plan, after_block: Callable[[CampaignRecord], None] | None = None
    ) -> list[Cell]:
        """Run a stage. Returns the cells that may be chosen from: those with every block."""
        outcome = run_campaign(plan, self.bench, self.label, after_block)
        # All that the root holds counts: asking for fewer blocks must not pick the lucky ones.
        finished = {
            run.run_key for run in outcome.campaign.record.runs
        } <= outcome.evidence.bundles.keys()
        rows = campaign_rows(
            outcome.evidence, outcome.campaign.record if finished else outcome.record
        )
        answer = self.answer
        answer.plans.append(plan.path)
        answer.rows += rows
        answer.failed += outcome.failed
        answer.completed += outcome.completed
        answer.skipped += outcome.skipped
        known = {warning.kind for warning in answer.warnings} & {
            "one-block",
            "lengthened",
            "page-faults",
        }
        answer.warnings += [w for w in diagnose(outcome.campaign, rows) if w.kind not in known]
        return [row.cell for row in rows if len(row.cell.blocks) == row.planned_blocks]

    def _screen(self, cells: list[Cell]) -> list[str]:
        trusted = [cell for cell in cells if not self._distrust(cell.config.decoder)]
        near = contenders(trusted) if trusted else []
        kept = {REFERENCE, *(cell.config.decoder for cell in near)}
        for cell in cells:
            if (name := cell.config.decoder) not in kept:
                self.answer.screened_out[name] = self._distrust(name) or (
                    f"decodes at {cell.images_per_second / near[0].images_per_second:.2f}x the "
                    f"rate of {near[0].config.decoder}"
                )
        for hole in self.answer.failed:
            if hole.run.config.decoder not in kept:
                self.answer.screened_out[hole.run.config.decoder] = "failed in decode-memory"
        return sorted(kept)

    def _recommend(self, cells: list[Cell]) -> None:
        selection = select(cells)
        config = selection.chosen.config
        [row] = [row for row in self.answer.rows if row.cell is selection.chosen]
        recipes = self.audits[config.decoder].recipe, self.audits[REFERENCE].recipe or ""
        self.answer.recommendation = Recommendation(
            selection, row.ratio, PROTOCOLS[config.protocol_id].claim, python_for(config, *recipes)
        )
