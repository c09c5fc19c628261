"""Compile the C files beside this one. An install and `./dev` run it; it needs only Python."""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).absolute().parent
# A fused multiply-add rounds once where Pillow rounds twice. Without traps, branches vectorise.
FLAGS = ("-O3", "-ffp-contract=off", "-fno-trapping-math", "-Wall", "-Wextra", "-fPIC", "-shared")


class BuildError(Exception):
    pass


def library_path() -> Path:
    """Named after its sources, so that a library is never used with code of another version."""
    digest = hashlib.sha256(repr((FLAGS, sys.platform, os.uname().machine)).encode())
    for source in sorted(FOLDER.glob("[!.]*.[ch]")):
        digest.update(source.read_bytes())
    return FOLDER / "build" / f"kernels-{digest.hexdigest()[:16]}.so"


def compile_to(output: Path, *more_flags: str) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    sources = map(str, sorted(FOLDER.glob("[!.]*.c")))
    try:
        command = [*compiler, *FLAGS, *more_flags, *sources, "-lm", "-o", str(output)]
        subprocess.run(command, check=True, stdout=sys.stderr)
    except (OSError, subprocess.CalledProcessError) as error:
        what = "was not found" if isinstance(error, OSError) else "failed"
        raise BuildError(f"the C compiler `{compiler[0]}` {what}") from error


def build() -> Path:
    """A running job may have a library mapped, so none is written in place or removed."""
    if not (path := library_path()).exists():
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            compile_to(staged := Path(scratch, path.name))
            staged.replace(path)
    return path


if __name__ == "__main__":
    try:
        build()
    except (BuildError, OSError) as error:
        sys.exit(f"the speed-ups that are written in C were not built: {error}")
