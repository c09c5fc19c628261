"""What a VM is given of the project: its tracked files, and the uv that its lock pins."""

import gzip
import io
import os
import re
import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from imread_benchmark.core.child import run_program
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.text import size_text
from imread_benchmark.environments.project import Project, normalised
from imread_benchmark.environments.runner import git_revision

MAXIMUM_BYTES = 256 * 2**20
BOOTSTRAP_GROUP = "vm"
_NEEDED = ("pyproject.toml", "uv.lock", "imread_benchmark/fleet/gcp/agent.py")
_GIVE_A_CLONE = "give --project-root a git clone of imread-benchmark"


@dataclass(frozen=True)
class Snapshot:
    project: Project
    archive: bytes
    revision: str
    warnings: list[str]

    @cached_property
    def sha256(self) -> str:
        return hash_bytes(self.archive)

    @property
    def key(self) -> str:
        return f"sources/{self.sha256}.tar.gz"

    def uv_wheel(self, architecture: str) -> tuple[str, str]:
        """Its URL and its SHA-256."""
        for wheel in self.project.locked.get("uv", {}).get("wheels", []):
            if re.search(rf"manylinux[0-9_]*{architecture}[^/]*$", wheel.get("url", "")):
                return wheel["url"], wheel.get("hash", "").removeprefix("sha256:")
        message = f"{self.project.root / 'uv.lock'}: pins no uv for {architecture} Linux"
        raise InputError(message, "keep uv in the group dev, and run `uv lock`")

    def locks(self, distribution: str) -> bool:
        return normalised(distribution) in self.project.locked

    def brings(self, distribution: str) -> bool:
        return bool({*self._extras_with(distribution)} & {"", *self.project.groups})

    def extra_with(self, distribution: str) -> str | None:
        """The extra that brings it, if none that was asked for does."""
        having = self._extras_with(distribution)
        return having[0] if having and not self.brings(distribution) else None

    def _extras_with(self, distribution: str) -> list[str]:
        """The core is the one with no name."""
        ours, name = (
            self.project.locked.get(self.project.name, {}),
            normalised(distribution.split("[")[0]),
        )
        extras = {"": ours.get("dependencies", [])} | ours.get("optional-dependencies", {})
        return [key for key, needed in extras.items() if any(d["name"] == name for d in needed)]


def take_snapshot(root: Path, groups: list[str]) -> Snapshot:
    """The files as they are now, uncommitted changes included; the same bytes on any machine."""
    project, revision = Project.read(root, groups), git_revision(root)
    if revision is None:
        raise InputError(f"{root}: not a git clone with a commit, or git is missing", _GIVE_A_CLONE)
    names = sorted(name for name in _git_files(root, "--cached") if os.path.lexists(root / name))
    if missing := [name for name in _NEEDED if name not in names]:
        raise InputError(
            f"{root / missing[0]}: is not tracked", f"`git add` it, or {_GIVE_A_CLONE}"
        )
    if (size := sum((root / name).lstat().st_size for name in names)) > MAXIMUM_BYTES:
        message = f"{root}: its tracked files hold {size_text(size)}"
        raise InputError(message, f"the limit is {size_text(MAXIMUM_BYTES)}: keep data out of git")
    warnings = []
    if revision.endswith("-dirty"):
        warnings.append(f"{root} has uncommitted changes, which go too; for a paper, commit first")
    if untracked := _git_files(root, "--others", "--exclude-standard", "imread_benchmark"):
        warnings.append(f"not tracked, so not sent: {', '.join(sorted(untracked)[:5])}")
    return Snapshot(project, _archive(root, names), revision, warnings)


def _git_files(root: Path, *flags: str) -> set[str]:
    listed = run_program(["git", "-C", str(root), "ls-files", "-z", *flags])
    if listed.returncode:
        raise InputError(
            f"{root}: git cannot list its files: {listed.stderr.strip()}", _GIVE_A_CLONE
        )
    return set(filter(None, listed.stdout.split("\0")))


def _archive(root: Path, names: list[str]) -> bytes:
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for name in names:
            path, member = root / name, tarfile.TarInfo(name)
            if path.is_symlink():  # never followed: it may lead to a file that is not tracked
                member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
                archive.addfile(member)
            elif path.is_file():
                member.size = len(data := path.read_bytes())
                member.mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
                archive.addfile(member, io.BytesIO(data))
    return gzip.compress(stream.getvalue(), compresslevel=6, mtime=0)
