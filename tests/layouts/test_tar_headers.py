"""Our listing of a tar agrees with tarfile's."""

import io
import os
import tarfile

import pytest

from imread_benchmark.layouts.tar_headers import tar_files

NAMES = ["a.jpg", "d" * 90 + "/" + "e" * 90 + ".cls", "é猫 =\n.png", os.fsdecode(b"\xe9.jpg")]


def tar(form):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w", format=form) as archive:
        for size, name in zip((0, 1, 512, 700), NAMES, strict=True):
            link = tarfile.TarInfo(f"{name}2")
            link.type, link.linkname = tarfile.SYMTYPE, "x" * (90 if form == 0 else 200)
            archive.addfile(link)
            member = tarfile.TarInfo(name)
            member.size, member.mtime = size, 0.5
            archive.addfile(member, io.BytesIO(b"x" * size))
    return stream.getvalue()


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_each_format_gives_what_tarfile_gives(form):
    with tarfile.open(fileobj=io.BytesIO(tar(form))) as archive:
        expected = [(m.name, m.offset_data, m.size) for m in archive if m.isreg()]
    assert list(tar_files(io.BytesIO(tar(form)))) == expected
    assert [name for name, *_ in expected] == NAMES


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_file_of_over_8_gib_has_its_size(form):
    member = tarfile.TarInfo("a.mp4")
    member.size = 2**34
    assert next(tar_files(io.BytesIO(member.tobuf(form))))[2] == 2**34


def test_a_changed_byte_or_a_blank_in_place_of_a_header_is_damage():
    whole = tar(tarfile.USTAR_FORMAT)
    damaged = [whole[:n] + bytes([whole[n] ^ 0x40]) + whole[n + 1 :] for n in range(512, 1024)]
    for data in damaged:
        if data[667] == whole[667]:  # the blank after the checksum's digits counts for nothing
            with pytest.raises(tarfile.ReadError):
                list(tar_files(io.BytesIO(data)))
    with pytest.raises(tarfile.ReadError, match="damaged"):
        list(tar_files(io.BytesIO(whole[:512] + bytes(512) + whole[1024:])))
