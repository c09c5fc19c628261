"""Move a package to a store, and from there to another machine."""

import re
from pathlib import Path

from imread_benchmark.core import files
from imread_benchmark.core.documents import DocumentError, parse_document
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.ids import ID_PATTERN
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.builder import commit_package
from imread_benchmark.datasets.package import DESCRIPTOR, TAR, Package, PackageDescriptor
from imread_benchmark.stores.store import MissingObjectError, Store, check_key, is_key

_PUBLISH_AGAIN = "remove the damaged object from the store, and run `dataset publish` again"


def publish(package: Package, store: Store, prefix: str, progress: Progress) -> str:
    """Returns the descriptor's key. That goes up last, so a package is whole once it is seen."""
    prefix = prefix.strip("/") and check_key(prefix.strip("/"))
    folder = f"{prefix}/{package.descriptor.package_id}".lstrip("/")
    names = _file_names(package.descriptor, str(package.path))
    progress.stage("verifying the package")
    package.verify()
    progress.stage(f"publishing to {store.uri}", len(names))
    for name in names:
        store.put(f"{folder}/{name}", package.path.parent / name)
        progress.advance()
    store.put(f"{folder}/{DESCRIPTOR}", package.descriptor.to_bytes())
    return f"{folder}/{DESCRIPTOR}"


def materialize(
    key: str, store: Store, cache_root: Path, progress: Progress
) -> tuple[Package, bool]:
    """The local package, and whether it was there already. Each file is read once, and hashed."""
    data, descriptor, folder = _read_descriptor(key, store)
    if (cached := Package.at(cache_root, descriptor)).is_intact():
        return cached, True
    progress.stage(f"fetching from {store.uri}", len(descriptor.files))
    with files.staging(cache_root) as staged:
        for name in sorted(descriptor.files):
            _fetch(store, folder, descriptor, name, staged)
            progress.advance()
        files.write_synced(staged / DESCRIPTOR, data)
        return commit_package(staged, descriptor, cache_root), False


def open_published(key: str, store: Store, directory: Path) -> Package:
    """All but its images: enough to check a plan. The images are only seen to be there."""
    data, descriptor, folder = _read_descriptor(key, store)
    for name in sorted(descriptor.files.keys() - {TAR}):
        _fetch(store, folder, descriptor, name, directory)
    if folder and f"{folder}/{TAR}" not in store.list(folder):
        message = store.missing(f"{folder}/{TAR}").message
        raise BenchmarkError(message, "run `dataset publish` again")
    files.write_synced(directory / DESCRIPTOR, data)
    return Package(directory / DESCRIPTOR, descriptor)


def _read_descriptor(key: str, store: Store) -> tuple[bytes, PackageDescriptor, str]:
    """With its bytes, and the folder that it lies in."""
    key = key.removeprefix(store.where(""))
    try:
        data = store.get(key)
    except MissingObjectError as error:
        fix = "give the remote_descriptor that `dataset publish` printed, and its --store"
        raise InputError(error.message, fix) from error
    try:
        descriptor = parse_document(PackageDescriptor, data, Path(key))
    except DocumentError as error:
        fix = error.fix or f"give the key of a package.json; if this is one, {_PUBLISH_AGAIN}"
        raise InputError(store.where(error.message), fix) from error
    folder = key.rpartition("/")[0]
    named = folder.rpartition("/")[2]
    if re.match(ID_PATTERN, named) and named != descriptor.package_id:
        message = f"{store.where(key)}: describes another package, {descriptor.package_id}"
        raise BenchmarkError(message, _PUBLISH_AGAIN)
    _file_names(descriptor, store.where(key))
    return data, descriptor, folder


def _fetch(store: Store, folder: str, descriptor: PackageDescriptor, name: str, to: Path) -> None:
    (to / name).parent.mkdir(parents=True, exist_ok=True)
    source = f"{folder}/{name}".lstrip("/")
    try:
        digest = store.download(source, to / name)
    except MissingObjectError as error:
        raise BenchmarkError(error.message, "run `dataset publish` again") from error
    if digest != descriptor.files[name]:
        raise BenchmarkError(
            f"{store.where(source)}: corrupt, its hash has changed", _PUBLISH_AGAIN
        )


def _file_names(descriptor: PackageDescriptor, where: str) -> list[str]:
    for name in descriptor.files:
        if not is_key(name) or name == DESCRIPTOR:
            message = f"{where}: lists '{name}', which cannot be a file of a package"
            raise InputError(message, "build the package again from its source")
    return sorted(descriptor.files)
