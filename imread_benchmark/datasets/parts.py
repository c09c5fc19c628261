"""Open a folder, an archive or a package alike: as sources of images."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from imread_benchmark.core.documents import DocumentError
from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.datasets.package import DESCRIPTOR, TAR, Package, Workload
from imread_benchmark.datasets.source import Found, Source
from imread_benchmark.worker.items import read_item


@contextmanager
def open_parts(path: Path, workload_ids: list[str]) -> Iterator[dict[str | None, Source]]:
    """A package gives a source for each workload. Anything else is one source, under None."""
    if package := _as_package(path):
        wanted = dict.fromkeys(workload_ids or sorted(package.descriptor.workloads))
        yield {key: _Packaged(package.workload(key)) for key in wanted}
    elif workload_ids:
        raise InputError(f"{path}: not a package, so it has no workloads", "leave out --workload")
    else:
        with open_source(path) as source:
            yield {None: source}


def _as_package(path: Path) -> Package | None:
    if (path.is_file() and path.suffix.lower() == ".json") or (
        (path / DESCRIPTOR).is_file() and (path / TAR).is_file()
    ):
        return Package.open(path)
    with suppress(DocumentError):  # a folder of images may hold another tool's package.json
        return Package.open(path) if (path / DESCRIPTOR).is_file() else None
    return None


class _Packaged(Source):
    def __init__(self, workload: Workload) -> None:
        super().__init__(workload.tar.parent)
        self._workload = workload

    def _files(self) -> Iterator[Found]:
        for position, entry in enumerate(self._workload.entries):
            item = self._workload.items[entry.item_id]
            place = (str(self._workload.tar), entry.item_id, item.offset, item.size)
            yield Found(entry.name, partial(read_item, *place), position)
