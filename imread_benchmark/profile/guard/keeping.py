"""The folder that keeps the originals while a script runs, and what it wrote once it has ended."""

import contextlib
import fcntl
import itertools
import os
import shutil
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.core.files import ignore_in_git
from imread_benchmark.core.text import path_text, plural, printable, size_text

WRITTEN, ORIGINALS, _JOURNAL, _NOTES = "written", "originals", "journal.txt", "conflicts.txt"
LARGEST_COPY = 2**30


class CannotUndoError(Exception):
    """The script must be stopped before this change."""


@dataclass
class Outcome:
    folder: str | None = None
    """Of what the script wrote."""
    moved: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    conflicts: list[dict[str, str | None]] = field(default_factory=list)
    """Each with its `path`, the `cause`, and where the `original` is kept."""

    @property
    def warnings(self) -> list[str]:
        return [
            printable(f"Warning: {one['path']} is not as it was: {one['cause']}.")
            + (printable(f" The earlier version is {one['original']}") if one["original"] else "")
            for one in self.conflicts
        ]

    @property
    def lines(self) -> list[str]:
        said = []
        if self.restored:
            said.append(f"Put back as before: {plural(len(self.restored), 'path')}.")
        if self.folder:
            said.append(printable(f"What the script wrote is now in {self.folder}"))
        return [*filter(None, [" ".join(said)]), *self.warnings]


class Keeping:
    def __init__(self, parent: str) -> None:
        os.makedirs(parent, exist_ok=True)
        made = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent)
        self.root, self.home, self.outcome = os.path.realpath(made), os.getcwd(), Outcome()
        # For a person, if we are killed too. The lock shows that we live.
        self.journal = Path(self.root, _JOURNAL).open("x", buffering=1)  # noqa: SIM115
        fcntl.flock(self.journal, fcntl.LOCK_EX)

    def shown(self, path: str) -> str:
        return path_text(path.removeprefix(self.home + "/"))

    def place(self, kind: str, path: str) -> str:
        """A free one that ends as `path` does. Further versions go to `kind`-2 and so on."""
        tail = path.removeprefix(self.home + "/").lstrip("/")
        for number in itertools.count(1):
            place = Path(self.root, kind if number == 1 else f"{kind}-{number}", tail)
            taken = (folder for folder in place.parents if os.path.lexists(folder))
            if not os.path.lexists(place) and all(f.is_dir() and not f.is_symlink() for f in taken):
                break
        place.parent.mkdir(parents=True, exist_ok=True)
        return str(place)

    def has_room(self, size: int) -> bool:
        return 2 * size <= shutil.disk_usage(self.root).free

    def copy(self, path: str, size: int) -> str:
        if size > LARGEST_COPY or not self.has_room(size):
            raise CannotUndoError(f"its {size_text(size)} are too much to copy")
        place = self.place(ORIGINALS, path)
        try:
            shutil.copy2(path, place, follow_symlinks=False)
        except OSError:
            Path(place).unlink(missing_ok=True)
            raise
        if not os.path.islink(place):
            with open(place, "rb") as file:
                os.fsync(file.fileno())
        return place

    def conflict(self, path: str, cause: str, original: str | None = None) -> None:
        kept = self.shown(original) if original and os.path.lexists(original) else None
        if kept or all(one["path"] != self.shown(path) for one in self.outcome.conflicts):
            self.outcome.conflicts.append(
                {"path": self.shown(path), "cause": cause, "original": kept}
            )

    def close(self) -> Outcome:
        """Only empty folders are removed here. An original goes once it is back in its place."""
        outcome = self.outcome
        outcome.moved, outcome.restored = sorted({*outcome.moved}), sorted({*outcome.restored})
        if os.path.isdir(written := os.path.join(self.root, WRITTEN)):
            outcome.folder = self.shown(written)
        with contextlib.suppress(OSError), self.journal:
            os.unlink(self.journal.name)
            if outcome.conflicts:
                Path(self.root, _NOTES).write_text("\n".join([*outcome.warnings, ""]))
        if outcome.folder or outcome.conflicts:
            with contextlib.suppress(OSError):
                ignore_in_git(Path(self.root))
        originals = Path(self.root).glob(f"{ORIGINALS}*")
        folders = [top for one in originals for top, _, _ in os.walk(one, topdown=False)]
        for folder in (*folders, self.root, os.path.dirname(self.root)):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        return outcome


def unfinished(parent: Path) -> list[Path]:
    """The journals of guards that were killed before they had undone a change."""
    found = []
    for path in sorted(parent.glob(f"*/{_JOURNAL}")):
        with contextlib.suppress(OSError), path.open("rb") as journal:
            fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if journal.read(1):
                found.append(path)
    return found
