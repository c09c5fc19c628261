"""A directory as a tar.zst, unpacked so that nothing can land outside its destination."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath

import zstandard

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.text import printable


class ArchiveError(BenchmarkError):
    """It is damaged, or holds something that no environment does."""


def pack(directory: Path, archive: Path, leave_out: set[str]) -> None:
    """Times are kept: bytecode is valid only beside a source of the time that it records."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        tar.inodes.clear()  # type: ignore[attr-defined]  # so that hard links are stored as files
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        member.mtime = int(member.mtime)
        if member.name in leave_out:
            return None
        if os.path.isabs(member.linkname):  # no other machine would accept it
            raise ArchiveError(
                f"{directory / member.name}: links out of the environment", "remove it"
            )
        return member

    compressor = zstandard.ZstdCompressor(threads=-1, write_checksum=True)
    with (
        compressor.stream_writer(archive.open("xb")) as stream,
        tarfile.TarFile(fileobj=stream, mode="w", copybufsize=2**20) as tar,
    ):
        for path in sorted(directory.iterdir()):
            tar.add(path, path.name, filter=plain)


def unpack(archive: Path, directory: Path) -> None:
    """Links are made last, so no file is ever written through one.

    tarfile's own filter is missing from early 3.11 releases, and can be bypassed in later ones.
    """
    links = []
    try:
        with (
            zstandard.ZstdDecompressor().stream_reader(archive.open("rb")) as stream,
            tarfile.open(fileobj=stream, mode="r:") as tar,
        ):
            for member in tar:
                path = directory / _inside(member)
                if member.issym():
                    links.append((path, member))
                elif member.isdir():
                    path.mkdir(parents=True, exist_ok=True)
                elif member.isreg() and (source := tar.extractfile(member)):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    mode = 0o777 if member.mode & 0o100 else 0o666
                    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as f:
                        shutil.copyfileobj(source, f, 2**20)
                    os.utime(path, (member.mtime, member.mtime))
                else:
                    raise _refusal(member, "is neither a file, a folder nor a symbolic link")
        _make_links(links, directory)
    except (tarfile.TarError, zstandard.ZstdError, OverflowError, ValueError) as error:
        raise ArchiveError(f"not a whole tar.zst ({error})") from error
    except (FileExistsError, NotADirectoryError) as error:
        name = printable(os.path.relpath(error.filename2 or error.filename, directory))
        raise ArchiveError(f"its member '{name}' clashes with another") from error


def _inside(member: tarfile.TarInfo) -> PurePosixPath:
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts:
        raise _refusal(member, "would land outside the environment")
    return name


def _make_links(links: list[tuple[Path, tarfile.TarInfo]], directory: Path) -> None:
    names = {path for path, _ in links}
    for path, member in links:
        if names.intersection(path.parents):
            raise _refusal(member, "lies behind a link, which may lead outside the environment")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(member.linkname)
    for path, member in links:  # only now: one link may change where another leads
        target = Path(os.path.realpath(path))
        if os.path.isabs(member.linkname) or not target.is_relative_to(directory.resolve()):
            raise _refusal(member, "links to something outside the environment")


def _refusal(member: tarfile.TarInfo, cause: str) -> ArchiveError:
    return ArchiveError(f"its member '{printable(member.name)}' {cause}")
