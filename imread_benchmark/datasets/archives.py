"""A ZIP or a tar as a source of images."""

import io
import os
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from imread_benchmark.datasets.source import Found, Source, check_size
from imread_benchmark.layouts.listing import member_name
from imread_benchmark.layouts.shards import tar_members


class ZipSource(Source):
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._resources = resources
        self._archives = {threading.get_ident(): resources.enter_context(zipfile.ZipFile(path))}
        super().__init__(path, (found for found, _ in self.members()))

    @property
    def _archive(self) -> zipfile.ZipFile:
        """One for each thread: in some releases of Python, a shared one reads at wrong offsets."""
        if (thread := threading.get_ident()) not in self._archives:
            self._archives[thread] = self._resources.enter_context(zipfile.ZipFile(self.path))
        return self._archives[thread]

    def members(self) -> Iterator[tuple[Found, zipfile.ZipInfo]]:
        """Every file, with its size and CRC. They may be read from several threads."""
        for member in self._archive.infolist():
            name = member_name(member.filename)
            if member.filename.endswith(("/", "\\")):
                self.folders[name] = None
            else:
                yield Found(name, partial(self._read, member), member.header_offset), member

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        """Reading a member to its end checks its CRC."""
        size = check_size(member.file_size)
        with self._archive.open(member) as file:
            return file.read(size + 1)


class TarSource(Source):
    def __init__(self, path: Path, resources: ExitStack) -> None:
        super().__init__(path, self._list())
        self._resources = resources
        self._archive = resources.enter_context(tarfile.open(path))  # noqa: SIM115

    def _list(self) -> Iterator[Found]:
        for member in tar_members(self._archive):
            if member.isdir():
                self.folders[member_name(member.name)] = None
            else:
                yield Found(member_name(member.name), partial(self._read, member), member.offset)

    def _read(self, member: tarfile.TarInfo) -> bytes:
        if member.islnk() or member.issym():
            # Its target is looked up by name, which needs the list of members after all.
            file = self._with_members.extractfile(self._with_members.getmember(member.name))
        else:
            file = self._archive.extractfile(member)
        if file is None:
            raise OSError("not a regular file")
        with file:
            size = check_size(file.seek(0, os.SEEK_END))  # of the target, for a link
            file.seek(0)
            return file.read(size)

    @cached_property
    def _with_members(self) -> tarfile.TarFile:
        return self._resources.enter_context(tarfile.open(self.path))

    def fetch(self, wanted: list[Found]) -> list[Found]:
        """A compressed tar starts again at every step back, so copy the files out in one pass."""
        if isinstance(self._archive.fileobj, io.BufferedReader):
            return wanted
        return self.spooled(wanted, self._resources)
