"""Choose FODB's scenes from the directories of its ZIP parts. No member is read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural, printable
from imread_benchmark.datasets.archives import ZipSource
from imread_benchmark.datasets.source import Found

SCENE_RULE = "fodb-scene-v2"
"""The paper's. A package that names no rule was ranked by the seed and the scene alone."""
ORIGINAL = "orig"
PROVENANCES = (ORIGINAL, "facebook", "instagram", "telegram", "twitter", "whatsapp")

# The parts may have been packed again, under a folder of their own.
_MEMBER = re.compile(
    rf"(?:.*/)?(?P<name>(?P<device>D[0-9]{{2}})_[^/]+/(?P<provenance>{'|'.join(PROVENANCES)})/"
    r"(?P=device)_img_(?P=provenance)_(?P<scene>[0-9]{4})\.(?i:jpe?g))",
    re.DOTALL,
)
_ALL_PARTS = "give every part, each with its own --archive"


class Key(NamedTuple):
    scene: str
    device: str
    provenance: str


@dataclass(frozen=True)
class Member:
    key: Key
    name: str
    size: int
    crc: int
    archive: ZipSource
    found: Found


def list_members(archives: Iterable[ZipSource], progress: Progress) -> dict[Key, Member]:
    members: dict[Key, Member] = {}
    for archive in archives:
        listed = [
            Member(
                Key(*match.group("scene", "device", "provenance")),
                path_text(match["name"]),
                info.file_size,
                info.CRC,
                archive,
                found,
            )
            for found, info in archive.members()
            if (match := _MEMBER.fullmatch(found.name))
        ]
        if not listed:
            progress.note(f"warning: {archive.path}: holds no image of FODB's scenes")
        for member in listed:
            other = members.setdefault(member.key, member)
            if (other.size, other.crc) != (member.size, member.crc):
                raise InputError(
                    f"{archive.path}: {printable(member.name)} differs from "
                    f"{printable(other.name)} of {other.archive.path}",
                    "give the parts of one release, and download a damaged one again",
                )
            members[member.key] = min(other, member, key=lambda copy: copy.name)
    if not members:
        fix = "members should be named like D07_<device>/orig/D07_img_orig_0042.jpg"
        raise InputError("no archive holds an image of FODB's scenes", fix)
    return members


def choose_scenes(
    members: dict[Key, Member], scene_count: int, device_count: int, seed: int
) -> list[str]:
    """A scene is complete when every device has it in every provenance."""
    devices = sorted({key.device for key in members})
    _check_devices(devices, device_count)
    present: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for key in members:
        present[key.scene].add((key.device, key.provenance))
    wanted = {(device, provenance) for device in devices for provenance in PROVENANCES}
    complete = [scene for scene, has in present.items() if has == wanted]
    if len(complete) < scene_count:
        message = (
            f"the archives hold {plural(len(complete), 'complete scene')} of {len(present):,}, "
            f"and --scene-count is {scene_count}"
        )
        if partial := sorted(present.keys() - set(complete)):
            device, provenance = min(wanted - present[partial[0]])
            message += f" (scene {partial[0]} lacks {provenance} of {device}, for one)"
        raise InputError(message, _ALL_PARTS + (", or ask for fewer scenes" if complete else ""))
    return sorted(sorted(complete, key=lambda scene: _rank(seed, scene))[:scene_count])


def _rank(seed: int, scene: str) -> str:
    return hash_bytes(f"{SCENE_RULE}\0{seed}\0{scene}".encode())


def _check_devices(devices: list[str], expected: int) -> None:
    """Without a whole part, the scenes would look complete among the devices that are left."""
    if len(devices) == expected:
        return
    message = f"the archives hold {plural(len(devices), 'device')}, not {expected}"
    other = f"to use these devices as they are, add --device-count {len(devices)}"
    if len(devices) > expected:
        raise InputError(message, other)
    absent = [name for n in range(1, expected + 1) if (name := f"D{n:02}") not in devices]
    raise InputError(
        f"{message}: a part is missing ({', '.join(absent)})", f"{_ALL_PARTS}; {other}"
    )
