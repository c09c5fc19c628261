"""A package's documents, and reading one workload out of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from imread_benchmark.core.documents import D, Document, Id, Record, parse_document, read_document
from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.ids import hash_bytes, hash_file, make_id
from imread_benchmark.datasets.descriptor import ItemDescriptor, Tables
from imread_benchmark.pipeline.memory import WorkloadSize

DESCRIPTOR = "package.json"
INDEX = "index.json"
TAR = "items.tar"
WORKLOAD_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"

_REBUILD = "build the package again from its source: that repairs it"


def manifest_file(workload_id: str) -> str:
    return f"manifests/{workload_id}.json"


class ManifestEntry(Record):
    item_id: Id
    name: str
    label: str | None = None


class Manifest(Document):
    kind: Literal["manifest"] = "manifest"
    entries: list[ManifestEntry]

    @property
    def manifest_id(self) -> str:
        return make_id("manifest", {"items": [[e.item_id, e.label] for e in self.entries]})


class StoredItem(Record):
    offset: int
    size: int
    descriptor: ItemDescriptor


class Index(Document):
    kind: Literal["index"] = "index"
    items: dict[str, StoredItem]
    quantisation_tables: dict[str, Tables]


class WorkloadSummary(Record):
    manifest_id: Id
    item_count: int


class PackageContents(Record):
    name: str
    provenance: dict[str, str]
    workloads: dict[str, WorkloadSummary]
    files: dict[str, Id]

    def identify(self) -> str:
        workloads = {name: [w.manifest_id, w.item_count] for name, w in self.workloads.items()}
        return make_id(
            "package",
            {
                "name": self.name,
                "provenance": self.provenance,
                "workloads": workloads,
                "files": self.files,
            },
        )


class PackageDescriptor(Document, PackageContents):
    kind: Literal["package"] = "package"
    package_id: Id

    @model_validator(mode="after")
    def _id_follows(self) -> Self:
        if self.package_id != self.identify():
            raise ValueError("package_id does not follow from the contents")
        return self


@dataclass(frozen=True)
class Workload:
    tar: Path
    manifest_id: str
    entries: list[ManifestEntry]
    items: dict[str, StoredItem]

    @cached_property
    def names(self) -> dict[str, str]:
        """The first name of each distinct item."""
        return {entry.item_id: entry.name for entry in reversed(self.entries)}

    @cached_property
    def size(self) -> WorkloadSize:
        return self.size_of(entry.item_id for entry in self.entries)

    def read(self, item_id: str) -> bytes:
        from imread_benchmark.worker.items import read_item  # a VM's first step has no NumPy

        stored = self.items[item_id]
        return read_item(str(self.tar), item_id, stored.offset, stored.size)

    def size_of(self, item_ids: Iterable[str]) -> WorkloadSize:
        usable = [(i, self.items[i]) for i in item_ids if not self.items[i].descriptor.too_large]
        usable.sort(key=lambda pair: -pair[1].descriptor.pixels)
        return WorkloadSize(
            compressed_bytes=sum(item.size for _, item in usable),
            pixel_counts=tuple(item.descriptor.pixels for _, item in usable),
            largest_name=self.names[usable[0][0]] if usable else "",
        )


@dataclass(frozen=True)
class Package:
    path: Path
    """Of its descriptor."""
    descriptor: PackageDescriptor

    @classmethod
    def open(cls, path: Path) -> Self:
        path = path / DESCRIPTOR if path.is_dir() else path
        fix = "give the package.json that `dataset package` prints, with --package-descriptor"
        return cls(path, read_document(PackageDescriptor, path, _REBUILD if path.exists() else fix))

    @classmethod
    def at(cls, root: Path, descriptor: PackageDescriptor) -> Self:
        """Where this package lies under `root`, if it is there."""
        return cls(root / "packages" / descriptor.package_id / DESCRIPTOR, descriptor)

    def is_intact(self) -> bool:
        try:
            self.verify()
            return self.open(self.path) == self
        except InputError:
            return False

    def summary(self, workload_id: str) -> WorkloadSummary:
        if workload_id not in self.descriptor.workloads:
            fix = suggest(workload_id, self.descriptor.workloads)
            raise InputError(f"{self.path}: has no workload '{workload_id}'", fix)
        return self.descriptor.workloads[workload_id]

    def workload(self, workload_id: str) -> Workload:
        summary = self.summary(workload_id)
        entries = self._read(Manifest, manifest_file(workload_id)).entries
        index = self.items()
        items = {entry.item_id: index[entry.item_id] for entry in entries}
        return Workload(self.path.with_name(TAR).absolute(), summary.manifest_id, entries, items)

    def items(self) -> dict[str, StoredItem]:
        """Of every workload."""
        return self._read(Index, INDEX).items

    def verify(self) -> None:
        """Hash every file, the tar too."""
        for name in self.descriptor.files:
            self._check(name, hash_file(self._file(name)))

    def _read(self, model: type[D], name: str) -> D:
        path = self._file(name)
        data = path.read_bytes()
        self._check(name, hash_bytes(data))
        return parse_document(model, data, path, _REBUILD)

    def _file(self, name: str) -> Path:
        path = self.path.parent / name
        if not path.is_file():
            raise InputError(f"{path}: missing from the package", _REBUILD)
        return path

    def _check(self, name: str, digest: str) -> None:
        if digest != self.descriptor.files.get(name):
            raise InputError(f"{self.path.parent / name}: corrupt, its hash has changed", _REBUILD)
