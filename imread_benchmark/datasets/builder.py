"""Build a package: atomically, one item in memory at a time, the same bytes anywhere."""

import hashlib
import os
import re
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock

from imread_benchmark.core import files
from imread_benchmark.core.documents import Document
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.datasets import package
from imread_benchmark.datasets.descriptor import Tables, describe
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


class NewItem(NamedTuple):
    name: str
    label: str | None
    data: bytes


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
                workload_id: Manifest(entries=[tar.add(item) for item in workloads[workload_id]])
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
        return _commit(staged, descriptor, output_root)


def _commit(staged: Path, descriptor: PackageDescriptor, output_root: Path) -> Package:
    destination = output_root / "packages" / descriptor.package_id
    with FileLock(staged.with_name("packages.lock")):
        if destination.exists() and not _intact(destination, descriptor):
            files.quarantine(destination, output_root)
        if not destination.exists():
            files.commit_directory(staged, destination)
    return Package(destination / package.DESCRIPTOR, descriptor)


def _intact(directory: Path, descriptor: PackageDescriptor) -> bool:
    try:
        existing = Package.open(directory)
        existing.verify()
    except InputError:
        return False
    return existing.descriptor == descriptor


class _Tar:
    """Stores each distinct item once, named by its ID, with no owner and no time."""

    def __init__(self, file: BinaryIO) -> None:
        self.items: dict[str, StoredItem] = {}
        self.tables: dict[str, Tables] = {}
        self._file = file
        self._hash = hashlib.sha256()

    def add(self, item: NewItem) -> ManifestEntry:
        item_id = hash_bytes(item.data)
        if item_id not in self.items:
            descriptor, tables = describe(item.data)
            if descriptor.quantisation_digest:
                self.tables[descriptor.quantisation_digest] = tables
            member = tarfile.TarInfo(item_id)
            member.size = size = len(item.data)
            self._write(member.tobuf(tarfile.USTAR_FORMAT))
            offset = self._file.tell()
            self.items[item_id] = StoredItem(offset=offset, size=size, descriptor=descriptor)
            self._write(item.data)
            self._write(bytes(-size % tarfile.BLOCKSIZE))
        return ManifestEntry(item_id=item_id, name=item.name, label=item.label)

    def finish(self) -> str:
        self._write(bytes(2 * tarfile.BLOCKSIZE))
        self._file.flush()
        os.fsync(self._file.fileno())
        return self._hash.hexdigest()

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._hash.update(data)
