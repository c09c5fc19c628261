"""What every one-command job does: sample, audit, measure in stages, and leave a report."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InterruptError
from imread_benchmark.core.files import check_ours, write_atomic
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.open_path import check_source
from imread_benchmark.datasets.sample import PackagedSample
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.diagnostics import diagnose
from imread_benchmark.evidence.job import JobNote
from imread_benchmark.evidence.reader import Evidence
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.status import MissingRun
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.jobs.candidates import Candidates, find_candidates
from imread_benchmark.jobs.file_sample import DEFAULT_SIZE, FileSample, sample_files
from imread_benchmark.jobs.options import JobOptions, SampleOptions
from imread_benchmark.jobs.outputs import hide_samples, results_path
from imread_benchmark.jobs.plan_parts import quickest
from imread_benchmark.measure.coordinator import Outcome, run_campaign
from imread_benchmark.measure.session import Session, open_session
from imread_benchmark.plans.schema import PlanFile
from imread_benchmark.plans.writer import pinned_dataset, write_plan
from imread_benchmark.report.verdict import Verdict

if TYPE_CHECKING:
    from imread_benchmark.jobs.crop_sample import CropSample, Request

_SAID_ONCE = {"one-block", "lengthened", "shortened", "page-faults"}
_ABOUT_FIGURES = {"wide-interval", "outlier", "no-turns", "lengthened", "shortened"}
"""Warnings that do not matter for a stage whose figures are not in the answer."""


class Stage(NamedTuple):
    name: str
    plan: Path
    outcome: Outcome


@dataclass
class Job:
    session: Session
    fresh: bool = False
    always_fresh: bool = False
    forks: bool = True
    """Where the runs and the machine allow it."""
    label: str | None = None
    """Of its campaigns. Unless it is given, the first stage looks it up."""
    sample: PackagedSample = field(init=False)
    stages: list[Stage] = field(default_factory=list)
    evidence: Evidence = field(init=False)
    """The root, as it was read back after the latest stage."""
    excluded: list[Exclusion] = field(default_factory=list)
    warnings: list[Advice] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    """The one to follow, then any alternative."""

    @property
    def output(self) -> Path:
        return self.session.root.path

    @property
    def outcomes(self) -> list[Outcome]:
        return [stage.outcome for stage in self.stages]

    @property
    def failed(self) -> list[MissingRun]:
        return [run for outcome in self.outcomes for run in outcome.failed]

    @property
    def succeeded(self) -> bool:
        crashed = any(outcome.crashes for outcome in self.outcomes)
        return bool(self.verdicts) and not (self.failed or crashed)

    def warn(self, *warnings: Advice) -> None:
        self.warnings += [warning for warning in warnings if warning not in self.warnings]

    def sample_files(
        self, options: SampleOptions, default: tuple[int, int] = DEFAULT_SIZE
    ) -> FileSample:
        self.session.progress.stage("taking a sample")
        hide_samples(self.output)
        self.sample = sample_files(options, self.output, self.session.resources.job_memory, default)
        return self.sample

    def sample_crops(self, request: "Request", name: str = "sample") -> "CropSample":
        from imread_benchmark.jobs.crop_sample import sample_crops  # it imports OpenCV

        self.session.progress.stage("taking a sample")
        hide_samples(self.output)
        self.sample = sample_crops(request, self.output, name, self.session.resources.job_memory)
        return self.sample

    def audit(self, decoders: list[str]) -> Candidates:
        found = find_candidates(decoders, self.session, self.sample.workload)
        self.excluded += found.excluded
        self.warn(*found.warnings)
        return found

    def measure(
        self,
        name: str,
        file: PlanFile,
        after_first_block: Callable[[CampaignRecord], None] | None = None,
        *,
        frozen_seconds: float | None = None,
    ) -> Outcome:
        """Write a stage's plan for the sample, run it, and read its bundles back.

        With `frozen_seconds`, its runs take frozen turns for that long, if they all can.
        """
        package, folder = self.sample.package, self.output / "plans"
        descriptor = os.path.relpath(package.path, folder)
        dataset = pinned_dataset(package, self.sample.workload_id, descriptor)
        file = quickest(
            file, self.session.resources, forks=self.forks, frozen_seconds=frozen_seconds
        )
        file = file.model_copy(update={"dataset": dataset})
        suffix = make_id("plan-file", file.model_dump(mode="json"))[:12]
        plan = write_plan(file, folder / f"{name}-{suffix}.yaml", package)
        self.label = self.label or self._stored_label()
        outcome = run_campaign(plan, self.session, self.label, after_first_block)
        self.evidence = outcome.evidence
        # A plan that is asked for twice is one stage, whose runs count once.
        earlier = [stage for stage in self.stages if stage.plan == plan.path]
        self.stages = [stage for stage in self.stages if stage.plan != plan.path]
        self.stages += earlier or [Stage(name, plan.path, outcome)]
        return outcome

    def _stored_label(self) -> str | None:
        """`--fresh` starts a new campaign on this sample, and later calls go on with that one."""
        path = self.output / "labels" / self.sample.package.descriptor.package_id
        if self.fresh:
            write_atomic(path, uuid.uuid4().hex.encode())
        return path.read_text(errors="replace").strip() if path.exists() else None

    def finish(self, options: JobOptions, **details: Any) -> None:
        """Write the report, with a note of what the bundles cannot say; then add their warnings.

        `details` are fields of `JobNote`.
        """
        from imread_benchmark.report.page.render import render_page  # matplotlib is slow to import

        recorded = {entry for outcome in self.outcomes for entry in outcome.record.exclusions}
        if self.verdicts and (verdict := self.verdicts[0]).python and verdict.chosen:
            details |= {"recommended_config_id": verdict.chosen.config_id, "python": verdict.python}
        note = JobNote(
            command=options.command,
            warnings=self.warnings,
            unreadable=[entry for entry in self.excluded if entry not in recorded],
            **details,
        )
        campaign_id = self.outcomes[-1].campaign.campaign_id
        note.write(self.session.root.job(campaign_id))
        write_atomic(self.session.root.report, render_page(self.evidence, campaign_id))
        self.warn(*self.diagnoses())

    def diagnoses(self, choosing: Sequence[Stage] = ()) -> list[Advice]:
        """The stages in `choosing` gave no figure of the answer."""
        found: list[Advice] = []
        deciding = [stage for stage in self.stages if stage not in choosing]
        for stage in (*deciding, *reversed(choosing)):
            said = {warning.kind for warning in found}
            left_out = said | _ABOUT_FIGURES if stage in choosing else said & _SAID_ONCE
            warnings = diagnose(stage.outcome.campaign, stage.outcome.rows)
            found += [warning for warning in warnings if warning.kind not in left_out]
        return [*found, *self._failure_warnings()]

    def _failure_warnings(self) -> Iterator[Advice]:
        then = "all again" if self.always_fresh else "the rest; with --fresh, all take turns again"
        advice = f"It may be the fastest. Fix the cause, and the same command measures {then}."
        for config in dict.fromkeys(str(failure.run.config) for failure in self.failed):
            message = f"{config}: some of its runs failed, so it cannot be chosen."
            yield Advice("incomplete", message, advice)


@contextmanager
def open_job(
    options: JobOptions,
    progress: Progress,
    sources: Sequence[Path],
    *,
    always_fresh: bool = False,
    modules: Mapping[str, str] | None = None,
) -> Iterator[Job]:
    """Lock the output folder. After an interruption, say what the next call will do.

    `always_fresh` is for a user's function: no run key holds all that its speed depends on.
    `modules` are the files that the job may write, each with the text that marks it as ours.
    """
    for source in sources:
        check_source(source)
    output = results_path(options.output, sources, progress)
    ArtifactRoot(output).check_report_is_ours()
    for name, mark in (modules or {}).items():
        check_ours(output / name, mark, "move it, or give another --output")
    job = None
    try:
        with open_session(
            output, progress, worker_python=options.worker_python, audits_afresh=always_fresh
        ) as session:
            job = Job(session, options.fresh or always_fresh, always_fresh)
            yield job
    except (InterruptError, KeyboardInterrupt) as error:
        how = "without --fresh" if job and job.fresh and job.label else "again"
        fix = f"run the same command {how} to resume"
        if always_fresh:
            fix = "a module:function is measured afresh, so the next call starts again"
        raise InterruptError(getattr(error, "message", "interrupted"), fix) from None
