"""What every converter does: check its outputs, survey, refuse or skip bad images, and commit."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.conversion.entries import BadImageError
from imread_benchmark.datasets.conversion.origins import Problem, refusal
from imread_benchmark.datasets.open_path import check_outside
from imread_benchmark.datasets.source import Source
from imread_benchmark.layouts.errors import listed

_FIX_OR_SKIP = "fix or remove each, or leave them out with --skip-bad"
_NONE_LEFT = "no image is left to convert"

T = TypeVar("T")
R = TypeVar("R")
W = TypeVar("W")


@dataclass(kw_only=True)
class Converter:
    """It gathers what the user is told at the end."""

    skip_bad: bool
    progress: Progress
    skipped: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    """Keys that are not their file's name less its suffix, by that name."""

    def _each(
        self,
        units: Iterable[T],
        read: Callable[[T], R],
        work: Callable[[T, R], W],
        threads: int,
        on_bad_image: Callable[[BadImageError], None],
    ) -> Iterator[tuple[T, W]]:
        """It reads in order, as a tar needs, and works in threads."""

        def attempt(pair: tuple[T, R]) -> tuple[T, W] | BadImageError:
            try:
                return pair[0], work(*pair)
            except BadImageError as error:
                return error

        for result in ordered_map(attempt, self._read(units, read, on_bad_image), threads):
            if isinstance(result, BadImageError):
                on_bad_image(result)
            else:
                yield result
            self.progress.advance()

    def _read(
        self,
        units: Iterable[T],
        read: Callable[[T], R],
        on_bad_image: Callable[[BadImageError], None],
    ) -> Iterator[tuple[T, R]]:
        for unit in units:
            try:
                yield unit, read(unit)
            except BadImageError as error:
                on_bad_image(error)
                self.progress.advance()

    def _survey(self, units: Sequence[T], read: Callable[[T], R]) -> Iterator[tuple[T, R]]:
        """Bad images wait for `_refuse_or_skip`, so that all are named at once."""
        self.progress.stage(f"reading {plural(len(units), 'header')}", len(units))
        for pair in self._read(units, read, self._note):
            yield pair
            self.progress.advance()

    def _note(self, error: BadImageError) -> None:
        self.skipped.append(Problem(error.name, error.cause))

    def _refuse_or_skip(self, usable: int, *sources: Source) -> None:
        for source in sources:  # such a folder would be missing from the copy
            for name in source.unreadable_folders:
                if name != "lost+found/":
                    self._note(BadImageError(path_text(source.root / name), "may not be read"))
        if self.skipped and not (self.skip_bad and usable):
            raise refusal(self.skipped, _FIX_OR_SKIP if usable else _NONE_LEFT)

    def _on_bad_image(self, error: BadImageError) -> None:
        self._note(error)
        self._refuse_or_skip(1)

    def _check_any_written(self, count: int) -> None:
        if not count:
            raise refusal(self.skipped, _NONE_LEFT)

    def _warn_of_changes(self, empty_classes: list[str], why_renamed: str) -> None:
        if empty_classes:
            names = listed([path_text(name) for name in empty_classes])
            self.warnings.append(f"these classes have no image, and keep their numbers: {names}")
        if self.renamed:
            names = listed([f"{name} is {key}" for name, key in self.renamed.items()])
            self.warnings.append(f"{why_renamed} {names}")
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
