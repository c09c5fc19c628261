"""Build the paper's two workloads from the ZIP parts of the Forchheim Image Database."""

import filecmp
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core import files
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural, printable
from imread_benchmark.datasets.archives import ZipSource
from imread_benchmark.datasets.builder import NewItem, build_package, check_byte_limit
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.datasets.package import Package
from imread_benchmark.datasets.source import UnreadableError
from imread_benchmark.prepare.fodb_scenes import (
    ORIGINAL,
    SCENE_RULE,
    Member,
    choose_scenes,
    list_members,
)

NATIVE, MIXED = "fodb-native", "fodb-mixed"
_EXTRACTION = "files"
_DOWNLOAD_AGAIN = "download that part again"


@dataclass(frozen=True)
class FodbSettings:
    scene_count: int
    device_count: int
    seed: int
    mixed_with_originals: bool
    byte_limit: int


@dataclass(frozen=True)
class Fodb:
    package: Package
    scenes: list[str]
    views: dict[str, Path]
    """Each workload as a folder of hard links, for other tools."""


def build_fodb(
    archives: list[Path],
    settings: FodbSettings,
    output_root: Path,
    at_once: int,
    progress: Progress,
) -> Fodb:
    with ExitStack() as opened:
        members = list_members((_open_part(path, opened) for path in archives), progress)
        scenes = choose_scenes(members, settings.scene_count, settings.device_count, settings.seed)
        chosen = sorted(
            (member for key, member in members.items() if key.scene in scenes),
            key=lambda member: member.name,
        )
        workloads = _workloads(chosen, settings)
        staged = opened.enter_context(files.staging(output_root))
        progress.stage(f"extracting {plural(len(chosen), 'file')}", len(chosen))
        for _ in ordered_map(lambda member: _extract(member, staged), chosen, at_once):
            progress.advance()
        _link_views(workloads, staged)
        progress.stage("packaging", sum(map(len, workloads.values())))
        items = {key: _items(taken, staged, progress) for key, taken in workloads.items()}
        package = build_package("fodb", items, output_root, _provenance(settings, scenes))
        views = output_root / "views" / package.descriptor.package_id
        files.commit_unless_intact(staged, views, output_root, lambda: _same_files(staged, views))
    return Fodb(package, scenes, {key: views / key for key in workloads})


def _open_part(path: Path, opened: ExitStack) -> ZipSource:
    if not path.is_file():
        cause = "a folder, not a ZIP" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}", "give each of FODB's ZIP parts with --archive")
    try:
        source = opened.enter_context(open_source(path))
    except InputError as error:
        raise InputError(error.message, f"if it was cut short, {_DOWNLOAD_AGAIN}") from error
    if not isinstance(source, ZipSource):
        raise InputError(f"{path}: not a ZIP", "give FODB's parts as they were downloaded")
    return source


def _workloads(chosen: list[Member], settings: FodbSettings) -> dict[str, list[Member]]:
    processed = [member for member in chosen if member.key.provenance != ORIGINAL]
    workloads = {
        NATIVE: [member for member in chosen if member.key.provenance == ORIGINAL],
        MIXED: chosen if settings.mixed_with_originals else processed,
    }
    for key, members in workloads.items():
        size = sum(member.size for member in members)
        check_byte_limit(key, size, settings.byte_limit, "lower --scene-count")
    return workloads


def _extract(member: Member, staged: Path) -> None:
    try:
        data = member.archive.read(member.found).data
    except UnreadableError as error:
        message = f"{member.archive.path}: {printable(error.name)} {error.cause}"
        raise InputError(message, _DOWNLOAD_AGAIN) from error
    path = staged / _EXTRACTION / member.name
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_synced(path, data)


def _link_views(workloads: Mapping[str, list[Member]], staged: Path) -> None:
    for key, members in workloads.items():
        for member in members:
            file, link = staged / _EXTRACTION / member.name, staged / key / member.name
            link.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(file, link)
            except OSError:  # exFAT and some network shares have no hard links
                shutil.copyfile(file, link)


def _items(members: list[Member], staged: Path, progress: Progress) -> Iterator[NewItem]:
    """Labelled by their top folder, so that `dataset package` on a view gives the same manifest."""
    for member in members:
        data = (staged / _EXTRACTION / member.name).read_bytes()
        yield NewItem(member.name, member.name.partition("/")[0], data)
        progress.advance()


def _provenance(settings: FodbSettings, scenes: list[str]) -> dict[str, str]:
    return {
        "source": "Forchheim Image Database (FODB)",
        "terms": "FODB's own; do not redistribute",
        "design": "observational",
        "seed": str(settings.seed),
        "scene_rule": SCENE_RULE,
        "scenes": " ".join(scenes),
        "device_count": str(settings.device_count),
        "mixed_with_originals": str(settings.mixed_with_originals).lower(),
    }


def _same_files(staged: Path, existing: Path) -> bool:
    def names(folder: Path) -> set[Path]:
        return {path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file()}

    return (ours := names(staged)) == names(existing) and all(
        filecmp.cmp(staged / name, existing / name, shallow=False) for name in ours
    )
