"""What the answers of `run` and `storage compare` have in common, in full and on one screen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rich.console import Console

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import count_text, path_text, plural
from imread_benchmark.evidence.job import Step
from imread_benchmark.jobs.job import Job
from imread_benchmark.measure.coordinator import run_counts
from imread_benchmark.report import records, terminal
from imread_benchmark.report.console import heading, line, make_console, paragraph, print_table
from imread_benchmark.report.records import Json
from imread_benchmark.report.tables import Table
from imread_benchmark.report.verdict import Verdict

TRY_PROFILE = "Augmentation is left out: `profile` measures your own script."
LINES = 30
_USUAL_ROWS, _FEWEST_ROWS = 5, 2
_MINOR = ("not-installed", "outlier", "wide-interval", "page-faults")
"""Warnings that give way to any other."""


def job_record(job: Job, **of_the_sample: object) -> Json:
    return {
        "artifact_root": job.output,
        "report": job.session.root.report,
        "plans": [stage.plan for stage in job.stages],
        "sample": {
            "descriptor": job.sample.package.path,
            "found_files": job.sample.found,
            "found_files_is_estimate": job.sample.found_is_estimate,
            "sampled_files": job.sample.taken,
            **of_the_sample,
        },
        "run_counts": run_counts(job.outcomes),
        **records.problems_record(job.excluded, job.failed, job.warnings),
    }


def choice_record(verdict: Verdict) -> Json:
    assert verdict.selection
    return records.config_record(verdict.selection.chosen.config) | {
        "tied_with": [records.config_record(cell.config) for cell in verdict.selection.tied_with],
        "summary": " ".join(verdict.sentences),
        "claim": verdict.claim,
        "scope": verdict.scope,
    }


def sample_text(job: Job, where: str, unit: str = "image") -> str:
    found = count_text(job.sample.found, unit, job.sample.found_is_estimate)
    return f"{job.sample.taken:,} of {found} from {where}"


def print_verdicts(console: Console, job: Job, otherwise: str) -> None:
    """After what went wrong. `otherwise` is the headline where there is no verdict."""
    terminal.print_exclusions(console, job.excluded)
    terminal.print_missing_runs(console, job.failed)
    terminal.print_warnings(console, job.warnings)
    if not job.verdicts:
        heading(console, otherwise)
    for number, verdict in enumerate(job.verdicts):
        _print_verdict(console, "Or" if number else "Recommendation", verdict)
        for step in verdict.steps:
            _print_step(console, step)


def _print_verdict(console: Console, title: str, verdict: Verdict) -> None:
    heading(console, f"{title}: {verdict.advice}" if verdict.advice else verdict.headline)
    for sentence in verdict.sentences:
        paragraph(console, sentence)


def _print_step(console: Console, step: Step) -> None:
    console.print()
    for text in (f"  {step.title}:", *step.text.split("\n")):
        line(console, text)


def print_evidence(console: Console, job: Job) -> None:
    counts = run_counts(job.outcomes)
    skipped, runs = counts["skipped"], plural(counts["completed"] + counts["skipped"], "run")
    reused = f" ({skipped} from an earlier call; --fresh measures anew)" if skipped else ""
    line(console, f"Evidence: {runs} in {path_text(job.output)}{reused}")
    line(console, f"Report: {path_text(job.session.root.report)}")


class _Shown(NamedTuple):
    rows: int
    problems: list[Advice]
    sentences: int


@dataclass(frozen=True)
class Brief:
    """On one screen: the advice, the contenders, what to do, and what went wrong."""

    job: Job
    sample: str
    """What was measured."""
    otherwise: str
    """The headline where there is no verdict."""
    table: Table | None
    """With the rows that matter most first."""
    steps: Sequence[Step] = ()

    def print(self) -> None:
        console, problems = make_console(), list(_problems(self.job))
        rows = len(self.table.rows) if self.table else 0
        sentences = len(self.job.verdicts[0].sentences) if self.job.verdicts else 1
        for shown in _ever_shorter(_Shown(rows, problems, sentences)):
            with console.capture() as captured:
                self._print(console, shown, len(problems) - len(shown.problems))
            if (text := captured.get().removeprefix("\n")).count("\n") <= LINES:
                break
        console.file.write(text)

    def _print(self, console: Console, shown: _Shown, unshown: int) -> None:
        rows, problems, sentences = shown
        job, table = self.job, self.table
        if job.verdicts:
            verdict = job.verdicts[0]
            _print_verdict(
                console, "Recommendation", replace(verdict, sentences=verdict.sentences[:sentences])
            )
        else:
            heading(console, self.otherwise)
        for other in job.verdicts[1:]:
            paragraph(console, f"Or {other.advice}: {other.sentences[0]}")
        if table and rows:
            console.print()
            print_table(console, replace(table, rows=table.rows[:rows]))
        for step in self.steps:
            _print_step(console, step)
        console.print()
        for problem in problems:
            paragraph(console, f"Warning: {problem.message} {problem.advice}", indent=0)
        paragraph(
            console, " ".join([f"{self.sample}.", *(v.scope for v in job.verdicts[:1])]), indent=0
        )
        print_evidence(console, job)
        counts = {"more row": len(table.rows[rows:]) if table else 0, "more warning": unshown}
        more = [plural(count, what) for what, count in counts.items() if count]
        paragraph(
            console,
            f"--verbose prints {', '.join([*more, 'every table and step'])}. {TRY_PROFILE}",
            indent=0,
        )


def _ever_shorter(whole: _Shown) -> Iterator[_Shown]:
    """Rows give way first, then warnings, then the verdict's details. One warning always stays."""
    rows, problems, sentences = whole
    usual, bare = min(rows, _USUAL_ROWS), [replace(problem, advice="") for problem in problems]
    fewest, first = min(rows, _FEWEST_ROWS), bare[:1]
    yield from (_Shown(n, problems, sentences) for n in range(rows, usual - 1, -1))
    yield from (_Shown(usual, bare[:n], sentences) for n in range(len(bare), 0, -1))
    yield from (_Shown(n, first, sentences) for n in range(usual, fewest - 1, -1))
    yield from (_Shown(fewest, first, n) for n in range(sentences - 1, 0, -1))
    yield _Shown(0, first, 1)


def _problems(job: Job) -> Iterator[Advice]:
    for failure in job.failed[:1]:
        message = f"{plural(len(job.failed), 'run')} failed. {failure.run.config}: {failure.cause}."
        yield Advice("failed", message, f"Its log is {failure.log}" if failure.log else "")
    for first in job.excluded[:1]:
        count, who = len({entry.path for entry in job.excluded}), first.decoder
        example = f"{first.path} ({f'{who}: ' if who else ''}{first.reason_without_log})"
        yield Advice(
            "excluded",
            f"Left out: {example}{f', and {count - 1:,} more' if count > 1 else ''}.",
            "",
        )
    yield from sorted(job.warnings, key=lambda warning: warning.kind in _MINOR)
