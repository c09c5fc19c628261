"""A gate's summary file, while there is no verdict: an earlier one must not pass for this one's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.files import check_ours
from imread_benchmark.core.secrets import masked
from imread_benchmark.report.tables import markdown_text

SUMMARY = "summary.md"
_NO_VERDICT = "**No verdict**\n\nimread-benchmark did not finish"
OUR_SUMMARY = r"\*\*[\w ]+\*\*\n\n(\| Measured \| Verdict \| Baseline/s |imread-benchmark did not)"


def withdraw_verdict(summary: Path) -> None:
    """Only if it is ours."""
    with suppress(InputError, OSError):
        check_ours(summary, OUR_SUMMARY, "")
        if summary.is_file() and summary.stat().st_size:
            summary.write_text(f"{_NO_VERDICT}.\n")


@contextmanager
def summary_of_errors(summary: Path) -> Iterator[None]:
    """It is written first, so that a bad path fails now, and a kill leaves no verdict."""
    try:
        summary.parent.mkdir(parents=True, exist_ok=True)
        if summary.is_file() or not summary.exists():  # not into a pipe, such as /dev/stdout
            summary.write_text(f"{_NO_VERDICT}.\n")
        elif summary.is_dir():
            raise IsADirectoryError(0, "Is a directory", str(summary))
    except OSError as error:
        message = f"{error.filename}: cannot hold the summary: {error.strerror}"
        raise InputError(message, "give --output a directory, and --summary a file") from error
    try:
        yield
    except BenchmarkError as error:
        with suppress(OSError):
            text = f"{_NO_VERDICT}: {markdown_text(masked(error.message))}\n"
            summary.write_text(text, "utf-8", "backslashreplace")
        raise
