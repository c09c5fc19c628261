"""ZIP parts in FODB's layout. Every file's bytes are its own."""

import random
import zipfile
from functools import cache
from unittest import mock

from tests import images

PROVENANCES = ("orig", "facebook", "instagram", "telegram", "twitter", "whatsapp")


def name(device, provenance, scene):
    return f"D{device:02}_Phone_{device}/{provenance}/D{device:02}_img_{provenance}_{scene:04}.jpg"


@cache
def _plain():
    return images.jpeg(size=(16, 16))


def content(member):
    comment = member.encode()
    return _plain()[:2] + b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment + _plain()[2:]


def members(devices=27, scenes=4):
    return [
        name(device, provenance, scene)
        for device in range(1, devices + 1)
        for provenance in PROVENANCES
        for scene in range(1, scenes + 1)
    ]


def write_parts(folder, names, *, shuffle=None, zip64=False, prefix="", parts=3, make=content):
    """By default each part holds whole devices. `shuffle` deals the members at random."""
    folder.mkdir(parents=True, exist_ok=True)
    names = list(names)
    if shuffle is not None:
        random.Random(shuffle).shuffle(names)
    size = -(-len(names) // parts)
    paths = [folder / f"part{number + 1}.zip" for number in range(parts)]
    method = zipfile.ZIP_DEFLATED if zip64 else zipfile.ZIP_STORED
    # With the limit at 0, every size and offset is written as one past 4 GiB would be.
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 0 if zip64 else zipfile.ZIP64_LIMIT):
        for number, path in enumerate(paths):
            with zipfile.ZipFile(path, "w", method) as archive:
                for member in names[number * size : (number + 1) * size]:
                    archive.writestr(prefix + member, make(member))
                archive.writestr("D01_Phone_1/inspection/D01_img_inspection_0001.jpg", b"x")
                archive.writestr(f"__MACOSX/{names[0].replace('/D', '/._D')}", b"x")
    return paths
