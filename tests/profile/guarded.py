"""Run any command under `profile`'s guard, without the rest of `profile`."""

import contextlib
import sys
import tempfile
from pathlib import Path

from imread_benchmark.core.progress import Progress
from imread_benchmark.profile.running import running
from imread_benchmark.profile.script.link import Link
from tests.lab import wait_until
from tests.profile import disk


@contextlib.contextmanager
def started(command, output):
    output.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        link = Link(**dict.fromkeys(Link.__annotations__) | {"folder": folder})
        with running(list(map(str, command)), link, output / "log", Progress(), guards=True) as it:
            yield it


def finish(script):
    def has_ended():
        statuses.extend(event["status"] for event in script.news() if event["kind"] == "exited")
        return statuses or script.guard.poll() is not None

    statuses = []
    wait_until(has_ended)
    assert statuses in ([], [0]), script.last_lines


def guarded(command, output):
    with started(command, output) as script:
        finish(script)
    return script


def random_changes_are_undone(folder, output, seeds, *flags):
    """Each seed has a tree of its own, and one guard serves them all."""
    (root := folder / "trees").mkdir()
    for seed in seeds:
        disk.plant(root / str(seed), seed, hard_links=not flags)
    before = disk.snapshot(root)
    each = 'for s in $0; do (cd "$1/$s" && "$2" -IS "$3" $s 120 $4) || exit; done'
    words = " ".join(map(str, seeds)), root, sys.executable, disk.__file__, *flags
    script = guarded(["sh", "-c", each, *words], output)
    assert sum(map(int, script.log.read_text().split())) > 20 * len(seeds)
    assert script.files.conflicts == []
    after = disk.snapshot(root)
    assert [
        (p, before.get(p), after.get(p)) for p in before | after if before.get(p) != after.get(p)
    ] == []
    assert not list(output.glob("*/*/originals*"))


if __name__ == "__main__":
    folder, output, first, last, *flags = sys.argv[1:]
    random_changes_are_undone(Path(folder), Path(output), range(int(first), int(last)), *flags)
