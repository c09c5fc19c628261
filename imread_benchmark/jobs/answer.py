"""What the answers of `run` and `storage compare` have in common."""

from rich.console import Console

from imread_benchmark.core.text import count_text, path_text, plural
from imread_benchmark.evidence.job import Step
from imread_benchmark.jobs.job import Job
from imread_benchmark.measure.coordinator import run_counts
from imread_benchmark.report import records, terminal
from imread_benchmark.report.console import heading, line, paragraph
from imread_benchmark.report.records import Json
from imread_benchmark.report.verdict import Verdict

TRY_PROFILE = "Augmentation is left out: `profile` measures your own script."


def job_record(job: Job, **of_the_sample: object) -> Json:
    return {
        "artifact_root": job.output,
        "report": job.bench.root.report,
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
        print_verdict(console, "Or" if number else "Recommendation", verdict)
        for step in verdict.steps:
            print_step(console, step)


def print_verdict(console: Console, title: str, verdict: Verdict) -> None:
    heading(console, f"{title}: {verdict.advice}" if verdict.advice else verdict.headline)
    for sentence in verdict.sentences:
        paragraph(console, sentence)


def print_step(console: Console, step: Step) -> None:
    console.print()
    for text in (f"  {step.title}:", *step.text.split("\n")):
        line(console, text)


def print_evidence(console: Console, job: Job) -> None:
    counts = run_counts(job.outcomes)
    skipped, runs = counts["skipped"], plural(counts["completed"] + counts["skipped"], "run")
    reused = f" ({skipped} from an earlier call; --fresh measures anew)" if skipped else ""
    line(console, f"Evidence: {runs} in {path_text(job.output)}{reused}")
    line(console, f"Report: {path_text(job.bench.root.report)}")
