import io
import os
import tarfile

import pytest
import zstandard

from imread_benchmark.environments.archive import ArchiveError, pack, unpack


def archive_of(path, *members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            tar.addfile(member)
    path.write_bytes(zstandard.compress(stream.getvalue()))
    return path


def test_modes_times_and_links_survive(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    (source / "lib").mkdir(parents=True)
    (source / "lib/tool").write_bytes(b"#!/bin/sh")
    (source / "lib/tool").chmod(0o755)
    os.utime(source / "lib/tool", (1000, 1000))
    (source / "lib/twin").hardlink_to(source / "lib/tool")
    (source / "lib64").symlink_to("lib")
    (source / "python").symlink_to("/usr/bin/python3")
    pack(source, tmp_path / "a.tar.zst", {"python"})
    unpack(tmp_path / "a.tar.zst", copy)
    assert sorted(os.listdir(copy)) == ["lib", "lib64"]
    assert (copy / "lib64/twin").read_bytes() == b"#!/bin/sh"
    assert (copy / "lib/tool").stat().st_mtime == 1000
    assert os.access(copy / "lib/tool", os.X_OK)


FILE, LINK = tarfile.REGTYPE, tarfile.SYMTYPE


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", FILE, "")],
        [("a/../../escaped", FILE, "")],
        [("{outside}/escaped", FILE, "")],
        [("out", LINK, "{outside}")],
        [("out", LINK, ".."), ("out/escaped", FILE, "")],
        [("out", LINK, ".."), ("out/escaped", LINK, "x")],
        [("out/escaped", LINK, "x"), ("out", LINK, "..")],
        [("escaped", LINK, "../escaped"), ("escaped", FILE, "")],
        [("later", LINK, "here/.."), ("here", LINK, ".")],
        [("hard", tarfile.LNKTYPE, "../a.tar.zst")],
        [("pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_nothing_lands_outside(tmp_path, members):
    filled = [(n.format(outside=tmp_path), k, t.format(outside=tmp_path)) for n, k, t in members]
    (tmp_path / "inside").mkdir()
    with pytest.raises(ArchiveError, match="its member"):
        unpack(archive_of(tmp_path / "a.tar.zst", *filled), tmp_path / "inside")
    assert sorted(os.listdir(tmp_path)) == ["a.tar.zst", "inside"]


def test_what_is_no_archive_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"junk")
    with pytest.raises(ArchiveError, match="not a whole"):
        unpack(tmp_path / "a", tmp_path / "inside")
