"""A job's answer on one screen: the advice, the contenders, what to do, and what went wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.evidence.job import Step
from imread_benchmark.jobs.answer import TRY_PROFILE, print_evidence, print_step, print_verdict
from imread_benchmark.jobs.job import Job
from imread_benchmark.report.console import heading, make_console, paragraph, print_table
from imread_benchmark.report.tables import Table

LINES = 30
_USUAL_ROWS, _FEWEST_ROWS = 5, 2
_MINOR = ("not-installed", "outlier", "wide-interval", "page-faults")
"""Warnings that give way to any other."""


class _Shown(NamedTuple):
    rows: int
    problems: list[Advice]
    sentences: int


@dataclass(frozen=True)
class Brief:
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
            print_verdict(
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
            print_step(console, step)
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


def import_step(module: Path, names: str) -> Step:
    title = f"Copy {path_text(module)} beside your script, and in it"
    return Step(title=title, text=f"from {module.stem} import {names}")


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
