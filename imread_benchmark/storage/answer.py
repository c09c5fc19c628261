"""Print what `storage compare` found."""

from copy import copy
from dataclasses import replace

from imread_benchmark.core.text import path_text
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.claims import SCOPES
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.storage import LayoutFigures
from imread_benchmark.jobs.answer import (
    Brief,
    choice_record,
    job_record,
    print_evidence,
    print_verdicts,
    sample_text,
)
from imread_benchmark.plans.protocols.registry import STORAGE_SUPPLY
from imread_benchmark.report import storage, terminal
from imread_benchmark.report.console import heading, make_console, paragraph
from imread_benchmark.report.records import Json
from imread_benchmark.report.verdict import Verdict
from imread_benchmark.storage.choice import Recommendation
from imread_benchmark.storage.job import StorageAnswer
from imread_benchmark.storage.steps import Instructions, shortest_steps

_NO_VERDICT = "No recommendation: no layout has all its runs"


def answer_record(answer: StorageAnswer) -> Json:
    job, rows = answer.job, answer.job.outcomes[-1].rows
    chosen = list(map(_recommendation, job.verdicts, answer.recommendations))
    lossy = chosen.pop() if _lossy(answer) else None
    return job_record(job, projection_factor=answer.projection) | {
        "demonstration": answer.is_exercise,
        "results": [storage.layout_record(row, rows, answer.projection) for row in rows],
        "disk_comparisons": [
            {
                "config_id": cell.config.config_id,
                "against_config_id": other.config.config_id,
                "ratio": ratio.value,
                "interval": ratio.interval,
                "verdict": ratio.verdict(),
            }
            for cell, other in storage.disk_pairs(rows)
            if (ratio := cell.ratio_to(other))
        ],
        "recommendation": chosen[0] if chosen else None,
        "alternative": chosen[1] if chosen[1:] else None,
        "lossy_alternative": lossy,
    }


def _lossy(answer: StorageAnswer) -> Instructions | None:
    """It is the last, and never the only one."""
    last = [found.instructions for found in answer.recommendations[-1:]]
    return last[0] if last and last[0].config.is_lossy else None


def _recommendation(verdict: Verdict, recommendation: Recommendation) -> Json:
    instructions = recommendation.instructions
    return choice_record(verdict) | {
        "layout": instructions.source.layout,
        "name": instructions.source.name,
        "audience": recommendation.choice.audience,
        "commands": instructions.commands,
        "option_lines": instructions.option_lines,
        "python": instructions.python,
        "standalone_python": instructions.standalone_python,
        "module": instructions.module,
    }


def _title(answer: StorageAnswer) -> str:
    if answer.is_exercise:
        return "The 50-pair exercise"
    where = ", ".join(path_text(roots.hr) for roots in answer.roots)
    return sample_text(answer.job, where, "pair" if answer.roots[0].lr else "image")


def brief(answer: StorageAnswer) -> Brief:
    job, rows, lossy = copy(answer.job), answer.job.outcomes[-1].rows, _lossy(answer)
    steps = answer.recommendations[0].instructions.steps(briefly=True) if job.verdicts else []
    if answer.is_for_a_classifier and job.verdicts:
        # The table needs the room of the details, and of traiNNer's layout.
        first, copies = job.verdicts[0], job.verdicts[-1:] if lossy else []
        job.verdicts = [replace(first, sentences=first.sentences[: 1 if lossy else 3]), *copies]
        steps = shortest_steps(answer.recommendations[0].instructions, lossy)
    chosen = [verdict.chosen for verdict in job.verdicts]

    def is_shown_first(row: Row) -> bool:
        return row.is_baseline or row.cell.config in chosen or LayoutFigures(row.cell).is_present

    rows = sorted(rows, key=lambda row: not is_shown_first(row))
    table = None
    if rows and answer.is_for_a_classifier:
        table = storage.classifier_table(_each_kind_first(rows), answer.projection)
    elif rows:
        table = storage.brief_table(rows, answer.projection)
    return Brief(job, _title(answer), _NO_VERDICT, table, steps)


def _each_kind_first(rows: list[Row]) -> list[Row]:
    """Only a few rows fit, and three layouts of the same raw pixels would say the least."""

    def kind(row: Row) -> tuple[bool, ...]:
        layout = LayoutFigures(row.cell).source.stored_as
        return layout.is_lossy, layout.converts, layout.holds_files, layout.container.pre_decoded

    firsts = [alike[0] for alike in group_by(rows, kind).values()]
    return firsts + [row for row in rows if all(row is not first for first in firsts)]


def print_answer(answer: StorageAnswer) -> None:
    console, job = make_console(), answer.job
    heading(console, _title(answer))
    terminal.print_tables(console, storage.storage_tables(job.outcomes[-1].rows, answer.projection))
    print_verdicts(console, job, _NO_VERDICT)
    console.print()
    paragraph(console, SCOPES[STORAGE_SUPPLY.claim], indent=0)
    print_evidence(console, job)
