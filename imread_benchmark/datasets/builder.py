"""Build a package: atomically, a few items in memory at a time, the same bytes anywhere."""

import hashlib
import os
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from imread_benchmark.core import files
from imread_benchmark.core.documents import Document
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.core.text import size_text
from imread_benchmark.datasets import package
from imread_benchmark.datasets.descriptor import ItemDescriptor, Tables, describe
from imread_benchmark.datasets.package import (
    Index,
    Manifest,
    ManifestEntry,
    Package,
    PackageContents,
    PackageDescriptor,
    StoredItem,
    WorkloadSummary,
)

_BATCH_BYTES = 2 * 2**20
_FLUSH_BYTES = 32 * 2**20
_EXAMINING_THREADS = 2
"""More would only wait: the tar is one stream, hashed and written in order."""


@dataclass(frozen=True)
class NewItem:
    name: str
    label: str | None
    data: bytes

    @cached_property
    def description(self) -> tuple[ItemDescriptor, Tables]:
        return describe(self.data)


def check_byte_limit(workload_id: str, size: int, limit: int, shrink: str) -> None:
    """Every run holds its workload in memory. `shrink` says how to make this one smaller."""
    if size > limit:
        raise InputError(
            f"{workload_id} would hold at least {size:,} bytes ({size_text(size)}), over the "
            f"--compressed-byte-limit of {limit:,}",
            f"{shrink}, or raise the limit if every run has the memory for it",
        )


def build_package(
    name: str,
    workloads: Mapping[str, Iterable[NewItem]],
    output_root: Path,
    provenance: Mapping[str, str],
) -> Package:
    for workload_id in workloads:
        if not re.fullmatch(package.WORKLOAD_PATTERN, workload_id):
            fix = "use up to 100 letters, digits, '.', '_' and '-'"
            raise InputError(f"'{workload_id}' cannot name a workload", fix)
    with files.staging(output_root) as staged:
        with (staged / package.TAR).open("xb") as file:
            tar = _Tar(file)
            manifests = {
                workload_id: Manifest(entries=tar.add_all(workloads[workload_id]))
                for workload_id in sorted(workloads)
            }
            hashes = {package.TAR: tar.finish()}
        documents: dict[str, Document] = {
            package.INDEX: Index(items=tar.items, quantisation_tables=tar.tables),
            **{package.manifest_file(key): manifest for key, manifest in manifests.items()},
        }
        for relative, document in documents.items():
            data = document.to_bytes()
            (staged / relative).parent.mkdir(exist_ok=True)
            files.write_synced(staged / relative, data)
            hashes[relative] = hash_bytes(data)
        summaries = {
            key: WorkloadSummary(manifest_id=manifest.manifest_id, item_count=len(manifest.entries))
            for key, manifest in manifests.items()
        }
        contents = PackageContents(
            name=name, provenance=dict(provenance), workloads=summaries, files=hashes
        )
        descriptor = PackageDescriptor(**dict(contents), package_id=contents.identify())
        files.write_synced(staged / package.DESCRIPTOR, descriptor.to_bytes())
        return commit_package(staged, descriptor, output_root)


def commit_package(staged: Path, descriptor: PackageDescriptor, output_root: Path) -> Package:
    built = Package.at(output_root, descriptor)
    files.commit_unless_intact(staged, built.path.parent, output_root, built.is_intact)
    return built


def _examine(batch: list[NewItem]) -> list[tuple[NewItem, str, ItemDescriptor, Tables]]:
    return [(item, hash_bytes(item.data), *item.description) for item in batch]


def _batches(items: Iterable[NewItem]) -> Iterator[list[NewItem]]:
    """Handing one small file to a thread costs more than hashing it."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += len(item.data) + tarfile.BLOCKSIZE
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


class _Tar:
    """Stores each distinct item once, named by its ID, with no owner and no time."""

    def __init__(self, file: BinaryIO) -> None:
        self.items: dict[str, StoredItem] = {}
        self.tables: dict[str, Tables] = {}
        self._file = file
        self._hash = hashlib.sha256()
        self._size = self._flushed = 0

    def add_all(self, items: Iterable[NewItem]) -> list[ManifestEntry]:
        batches = ordered_map(_examine, _batches(items), _EXAMINING_THREADS)
        return [self._add(*examined) for batch in batches for examined in batch]

    def _add(
        self, item: NewItem, item_id: str, descriptor: ItemDescriptor, tables: Tables
    ) -> ManifestEntry:
        if item_id not in self.items:
            if descriptor.quantisation_digest:
                self.tables[descriptor.quantisation_digest] = tables
            member = tarfile.TarInfo(item_id)
            member.size = size = len(item.data)
            self._write(member.tobuf(tarfile.USTAR_FORMAT))
            self.items[item_id] = StoredItem(offset=self._size, size=size, descriptor=descriptor)
            self._write(item.data)
            self._write(bytes(-size % tarfile.BLOCKSIZE))
        return ManifestEntry(item_id=item_id, name=item.name, label=item.label)

    def finish(self) -> str:
        self._write(bytes(2 * tarfile.BLOCKSIZE))
        self._file.flush()
        os.fsync(self._file.fileno())
        return self._hash.hexdigest()

    def _write(self, data: bytes) -> None:
        self._size += self._file.write(data)
        self._hash.update(data)
        if self._size - self._flushed >= _FLUSH_BYTES and hasattr(os, "posix_fadvise"):
            # This starts the disk writing, so that the final fsync has little to wait for.
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self._flushed = self._size
