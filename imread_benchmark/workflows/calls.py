"""What the one-command jobs share about a call: its label, plans and report, and repeating it."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from imread_benchmark.analysis.evidence import Evidence
from imread_benchmark.analysis.status import MissingRun
from imread_benchmark.artifacts.job import JobNote
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InterruptError
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.package import Package
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.schema import PlanFile
from imread_benchmark.plans.writer import pinned_dataset, write_plan

START_SECONDS = 180
"""What a process may take to start, before any work."""


def _campaign_label(output: Path, package: Package, *, fresh: bool) -> str | None:
    """`--fresh` starts a new campaign on this sample, and later calls go on with that one."""
    path = output / "labels" / package.descriptor.package_id
    if fresh:
        write_atomic(path, uuid.uuid4().hex.encode())
    return path.read_text(errors="replace").strip() if path.exists() else None


@contextmanager
def resumable(
    *, fresh: bool, always_fresh: bool = False
) -> Iterator[Callable[[Path, Package], str | None]]:
    """Say truly what the next call will do. It gives the function that finds the job's label."""
    is_labelled = False

    def label(output: Path, package: Package) -> str | None:
        nonlocal is_labelled
        is_labelled = True
        return _campaign_label(output, package, fresh=fresh)

    try:
        yield label
    except (InterruptError, KeyboardInterrupt) as error:
        how = "without --fresh" if fresh and is_labelled else "again"
        fix = f"run the same command {how} to resume"
        if always_fresh:
            fix = "a module:function is measured afresh, so the next call starts again"
        raise InterruptError(getattr(error, "message", "interrupted"), fix) from None


def leave_report(evidence: Evidence, campaign_id: str, note: JobNote) -> None:
    """The note holds what the bundles cannot say."""
    from imread_benchmark.report.page.render import render_page  # matplotlib is slow to import

    note.write(evidence.root.job(campaign_id))
    write_atomic(evidence.root.report, render_page(evidence, campaign_id))


def incomplete(failed: Iterable[MissingRun], *, always_fresh: bool = False) -> list[Advice]:
    then = "all again" if always_fresh else "the rest; with --fresh, all take turns again"
    advice = f"It may be the fastest. Fix the cause, and the same command measures {then}."
    return [
        Advice("incomplete", f"{config}: some of its runs failed, so it cannot be chosen.", advice)
        for config in dict.fromkeys(str(hole.run.config) for hole in failed)
    ]


def keep_plan(file: PlanFile, stage: str, output: Path, package: Package, workload_id: str) -> Plan:
    """Write a job's plan on this workload, under a name that no other plan has."""
    directory = output / "plans"
    dataset = pinned_dataset(package, workload_id, os.path.relpath(package.path, directory))
    file = file.model_copy(update={"dataset": dataset})
    suffix = make_id("plan-file", file.model_dump(mode="json"))[:12]
    return write_plan(file, directory / f"{stage}-{suffix}.yaml", package)


def command_words(
    start: Iterable[object], valued: Iterable[tuple[str, object]], switches: Mapping[str, bool]
) -> list[str]:
    """A call that works from any directory. What is None is left out."""
    words = ["imread-benchmark", *(_text(word) for word in start if word is not None)]
    words += [word for flag, value in valued if value is not None for word in (flag, _text(value))]
    return words + [flag for flag, wanted in switches.items() if wanted]


def _text(value: object) -> str:
    """A path is made absolute, unless it is a program's name to be found on PATH."""
    return path_text(value.absolute() if isinstance(value, Path) and value.exists() else str(value))
