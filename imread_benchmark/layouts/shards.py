"""A WebDataset shard: a tar in which consecutive members that share a key are one sample."""

import io
import os
import re
import tarfile
from collections.abc import Callable, Iterator, Mapping
from typing import BinaryIO, NamedTuple

from imread_benchmark.layouts.listing import is_hidden

CLASS_FIELD = "cls"
"""The class's number, in decimal digits."""

_METADATA = re.compile(r"__[^/]*__($|/)")
_RECORD, _LARGEST_RECORD = 10240, 2**22


class Field(NamedTuple):
    offset: int
    """Of its bytes in the tar. For a compressed shard, in the tar that it inflates to."""
    size: int
    data: bytes | None = None


class ShardSample(NamedTuple):
    key: str
    fields: dict[str, Field]
    """By their names in lower case, such as `jpg`, `left.png` and `cls`."""


def split_name(name: str) -> tuple[str, str] | None:
    """A member's key and field, which the first dot of its file name parts. None for litter."""
    name = name.removeprefix("./")
    dot = name.find(".", name.rfind("/") + 1)
    if dot < 0 or is_hidden(name) or _METADATA.match(name):
        return None
    return name[:dot], name[dot + 1 :].lower()


def sample_key(name: str) -> str:
    """`name` as a key that a reader keeps whole. Two names may give one key."""
    folder, slash, stem = name.rpartition("/")
    stem = stem.replace(".", "_")
    key = folder + slash + "0" * stem.startswith("__") + stem  # `datasets` passes over __name
    return f"0{key}" if _METADATA.match(key) else key


def tar_members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Each member, in constant memory. A tar that is cut short raises `tarfile.ReadError`."""
    while member := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all
        yield member
    # tarfile takes a missing or damaged header for the end, and would drop the rest silently.
    stream = archive.fileobj
    is_whole = stream.tell() - archive.offset >= tarfile.BLOCKSIZE
    while is_whole and (rest := stream.read(2**20)):  # a checksum is compared at the very end
        is_whole = not rest.strip(b"\0")
    if not is_whole:
        raise tarfile.ReadError("it is cut short or damaged")
    # A tar ends with two blocks of zeros, and is padded to a record: 10 KiB, or a power of two.
    size = stream.tell()
    record = max(min(size & -size, _LARGEST_RECORD), 0 if size % _RECORD else _RECORD)
    if (zeros := size - archive.offset) >= 2 * tarfile.BLOCKSIZE + record:
        raise tarfile.ReadError(f"its last {zeros:,} bytes are zeros, as after an unfinished copy")


def walk_shard(
    shard: str | BinaryIO, wanted: Callable[[str, int], bool] = lambda _field, _size: False
) -> Iterator[ShardSample]:
    """The samples in order. Only the fields that are `wanted`, by name and size, have their data.

    It reads forwards only, so a compressed shard is inflated once. A damaged shard gives its
    whole samples, and then raises what `tarfile` or the decompressor does.
    """
    sample, fields_before = None, None
    with tarfile.open(shard) if isinstance(shard, str) else tarfile.open(fileobj=shard) as archive:
        stream = archive.fileobj  # inflated, if it is compressed
        end = os.fstat(stream.fileno()).st_size if isinstance(stream, io.BufferedReader) else None
        try:
            for member in tar_members(archive):
                if not (member.isreg() and (parts := split_name(member.name))):
                    continue
                key, field = parts
                if sample is None or key != sample.key or field in sample.fields:
                    if sample:
                        fields_before = sample.fields.keys()
                        yield sample
                    sample = ShardSample(key, {})
                if end is not None and member.offset_data + member.size > end:
                    raise tarfile.ReadError("it is cut short")
                data = None
                if wanted(field, member.size):
                    stream.seek(member.offset_data)
                    if len(data := stream.read(member.size)) < member.size:
                        raise tarfile.ReadError("it is cut short")
                sample.fields[field] = Field(member.offset_data, member.size, data)
        except Exception:
            if sample and sample.fields.keys() == fields_before:  # the damage lies after it
                yield sample
            raise
    if sample:
        yield sample


def write_sample(shard: BinaryIO, key: str, fields: Mapping[str, bytes]) -> None:
    """With no owner and no time, so that the same samples give the same bytes anywhere."""
    for field, data in fields.items():
        member = tarfile.TarInfo(f"{key}.{field}")
        member.size = len(data)
        shard.write(member.tobuf(tarfile.PAX_FORMAT, "utf-8"))
        shard.write(data)
        shard.write(bytes(-len(data) % tarfile.BLOCKSIZE))


def end_shard(shard: BinaryIO) -> None:
    shard.write(bytes(2 * tarfile.BLOCKSIZE))
