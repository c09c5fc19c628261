"""A job's answer on one screen: the advice, the contenders, what to do, and what went wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.console import Console

from imread_benchmark.artifacts.job import Step
from imread_benchmark.cli.answer import print_evidence, print_step, print_verdict
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import plural
from imread_benchmark.report.console import heading, make_console, paragraph, print_table
from imread_benchmark.report.tables import Table
from imread_benchmark.workflows.job import Job

LINES = 30
_TRY_PROFILE = "`profile` measures your own script and augmentation."
_USUAL_ROWS, _FEWEST_ROWS = 5, 2
_MINOR = ("not-installed", "outlier", "wide-interval", "page-faults")
"""Warnings that give way to any other."""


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
        """As much as fits. Rows give way first, and then the warnings' advice and the warnings."""
        console, problems = make_console(), list(_problems(self.job))
        for rows, shown in _ever_shorter(len(self.table.rows) if self.table else 0, problems):
            with console.capture() as captured:
                self._print(console, rows, shown, len(problems) - len(shown))
            if (text := captured.get().removeprefix("\n")).count("\n") <= LINES:
                break
        console.file.write(text)

    def _print(self, console: Console, rows: int, problems: list[Advice], unshown: int) -> None:
        job, table = self.job, self.table
        if job.verdicts:
            print_verdict(console, "Recommendation", job.verdicts[0])
        else:
            heading(console, self.otherwise)
        for other in job.verdicts[1:]:
            paragraph(console, f"Or {other.advice}: {other.sentences[0]}")
        if table:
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
            f"--verbose prints {', '.join([*more, 'every table and step'])}. {_TRY_PROFILE}",
            indent=0,
        )


def _ever_shorter(rows: int, problems: list[Advice]) -> Iterator[tuple[int, list[Advice]]]:
    usual, bare = min(rows, _USUAL_ROWS), [replace(problem, advice="") for problem in problems]
    yield from ((count, problems) for count in range(rows, usual - 1, -1))
    yield from ((usual, bare[:count]) for count in range(len(bare), 0, -1))
    yield from ((count, bare[:1]) for count in range(usual, _FEWEST_ROWS - 1, -1))
    yield min(rows, _FEWEST_ROWS), []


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
