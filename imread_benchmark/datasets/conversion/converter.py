"""What every converter does: check its outputs, refuse or skip bad images, and commit."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.conversion.entries import BadImageError
from imread_benchmark.datasets.conversion.origins import Problem, refusal
from imread_benchmark.datasets.open_path import check_outside
from imread_benchmark.layouts.errors import listed

_FIX_OR_SKIP = "fix or remove each, or leave them out with --skip-bad"
_NONE_LEFT = "no image is left to convert"


@dataclass(kw_only=True)
class Converter:
    """It gathers what the user is told at the end."""

    skip_bad: bool
    progress: Progress
    skipped: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    """Keys that are not their file's name less its suffix, by that name."""

    def _refuse_or_skip(self, problems: list[Problem], usable: int) -> None:
        if problems and not (self.skip_bad and usable):
            raise refusal(problems, _FIX_OR_SKIP if usable else _NONE_LEFT)
        self.skipped += problems

    def _on_bad_image(self, error: BadImageError) -> None:
        problem = Problem(error.name, error.cause)
        if not self.skip_bad:
            raise refusal([problem], _FIX_OR_SKIP)
        self.skipped.append(problem)

    def _check_any_written(self, count: int) -> None:
        if not count:
            raise refusal(self.skipped, _NONE_LEFT)

    def _warn_of_empty_classes(self, folders: list[str]) -> None:
        if folders:
            names = listed([path_text(name) for name in folders])
            self.warnings.append(f"these classes have no image, and keep their numbers: {names}")

    def _warn_of_skipped(self) -> None:
        if self.skipped:
            causes = listed([f"{name}: {cause}" for name, cause in self.skipped], "; ")
            self.warnings.append(f"left out {plural(len(self.skipped), 'image')}: {causes}")


def check_outputs(
    outputs: list[Path], sources: list[Path], layout: str, *, is_lmdb: bool = False
) -> None:
    resolved = [Path(os.path.realpath(output)) for output in outputs]
    for output in outputs:
        if os.path.lexists(output):
            raise InputError(f"{output}: exists already", "remove it, or give another path")
        if is_lmdb != (output.suffix == ".lmdb"):
            fix = "trainers know an LMDB by the .lmdb at the end of its name, and only an LMDB"
            raise InputError(f"{output}: not a name for the layout {layout}", fix)
        for source in sources:
            check_outside(output, source, "give a path beside it")
    if resolved[1:] and os.path.commonpath(resolved) in map(str, resolved):
        raise InputError(f"{outputs[1]}: overlaps {outputs[0]}", "give HR and LR a path each")


@contextmanager
def committed(outputs: list[Path]) -> Iterator[list[Path]]:
    """Directories that become the outputs, whole. LR goes first: where HR is, both are."""
    done: list[Path] = []
    try:
        with ExitStack() as stack:
            staged = [stack.enter_context(files.staging(output.parent)) for output in outputs]
            yield staged
            for directory, output in reversed(list(zip(staged, outputs, strict=True))):
                files.commit_directory(directory, output)
                done.append(output)
    except BaseException as error:
        for output in done:
            shutil.rmtree(output, ignore_errors=True)
        if isinstance(error, OSError):
            message = f"{outputs[0]}: not written: {error.strerror or error}"
            raise BenchmarkError(message, "free some space, or write somewhere else") from error
        raise
    finally:
        for output in outputs:
            files.remove_empty_staging(output.parent)
