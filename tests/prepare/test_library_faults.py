"""`dataset check` names a sample if, and only if, the real `webdataset` or `datasets` stops."""

import io
import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset
from PIL import Image

from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.prepare.library_faults import library_faults
from tests import images
from tests.datasets.sharded import IMAGE, load_dataset, write_parquet, write_shard

pytestmark = pytest.mark.filterwarnings(  # the libraries leave a file open when they stop
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)

JPEG = images.jpeg()
RECORD = {"number": 1, "text": "a", "nothing": None, "list": [1]}


def rotated():
    exif = Image.Exif()
    exif.update({274: 6, 305: "software"})
    return images.encode(images.picture(), "JPEG", exif=exif)


BAD_EXIF = rotated().replace(b"\x01\x31\x00\x02", b"\x01\x1a\x00\x02")  # a resolution that is text


def members(key="odd", record=None, **changes):
    fields = {"jpg": JPEG, "cls": b"1", "txt": b"a", "json": json.dumps(RECORD | (record or {}))}
    return [(f"{key}.{name}", data) for name, data in (fields | changes).items() if data]


ODD = {
    "sound": members(jpg=rotated()),
    "dot in the key": members("odd_v1.5"),
    "dot in a folder": members("st. odd/a"),
    "twice": members() * 2,
    "no caption": members(txt=None),
    "one more field": members(more=b"1"),
    "other format": members(jpg=None, png=images.png()),
    "capitals": members(jpg=None, JPG=JPEG),
    "readme": [("odd.md", b"a")],
    "litter in a folder": [("odd/._a.jpg", b"a")],
    "litter": [("._odd.jpg", b"a"), ("LICENSE", b"a")],
    "text for a number": members(cls=b"cat"),
    "byte order mark": members(cls=b"\xef\xbb\xbf1"),
    "latin-1": members(txt=b"\xe9"),
    "cut json": members(json="{"),
    "text in a column of numbers": members(record={"number": "a"}),
    "number in a column of text": members(record={"text": 1}),
    "value in a column of nulls": members(record={"nothing": "a"}),
    "text in a list of numbers": members(record={"list": ["a"]}),
    "more keys": members(record={"more": 1, "number": None}),
    "exif": members(jpg=BAD_EXIF),
}


def stops(*readers):
    try:
        for read in readers:
            list(read())
    except Exception:
        return True
    return False


def named(path):
    with open_source(path) as source:
        return [place for place, _ in library_faults(source)]


@pytest.mark.parametrize("place", [1, 6])  # datasets is stricter on the first five
@pytest.mark.parametrize("odd", ODD)
def test_a_sample_of_a_shard(tmp_path, odd, place):
    samples = [members(number) for number in range(7)]
    samples.insert(place, ODD[odd])
    with tarfile.open(path := tmp_path / "0.tar", "w") as shard:
        for name, value in (member for sample in samples for member in sample):
            member = tarfile.TarInfo(name)
            member.size = len(data := value if isinstance(value, bytes) else value.encode())
            shard.addfile(member, io.BytesIO(data))
    theirs = webdataset.WebDataset(str(path), shardshuffle=False).decode("pil")
    expected = stops(
        lambda: theirs.to_tuple("jpg", "cls", "txt"),
        lambda: load_dataset(tmp_path, "webdataset", data_files=str(path)),
    )
    assert [place.startswith("0.tar/odd") for place in named(path)] == [True] * expected


@pytest.mark.parametrize(
    ("image", "more", "expected"),
    [
        ((rotated(), None), {"size": [1.0]}, []),
        ((BAD_EXIF, None), {}, ["1.parquet/row-0"]),
        ((None, "beside.jpg"), {}, ["1.parquet/row-0"]),
        ((JPEG, None), {"more": [1]}, ["1.parquet"]),
        ((JPEG, None), {"size": ["large"]}, ["1.parquet"]),
    ],
)
def test_a_row_or_a_column_of_parquet(tmp_path, image, more, expected):
    first = write_parquet(tmp_path / "p/0.parquet", image=[(JPEG, None)])
    pq.write_table(pq.read_table(first).append_column("size", [[1]]), first)
    pq.write_table(pa.table({"image": pa.array([image], IMAGE), **more}), tmp_path / "p/1.parquet")
    (tmp_path / "p/beside.jpg").write_bytes(JPEG)
    files = tmp_path / "p/*.parquet"
    assert named(files) == expected
    assert stops(lambda: load_dataset(tmp_path, "parquet", data_files=str(files))) == bool(expected)


def test_the_command_names_the_members_whose_keys_have_a_dot(lab):
    keys = ("a", "b_v1.5", "c", "d_v1.5", "e")
    write_shard(lab.path / "w/0.tar", {key: {"cls": 0, "jpg": JPEG} for key in keys})
    output = lab.cli("dataset", "check", "w", "--decoder=pillow", "--json", status=1).json
    assert [(f["kind"], f["reason"].rpartition(" in ")[2]) for f in output["findings"]] == [
        ("malformed", "b_v1.5.cls, b_v1.5.jpg"),
        ("malformed", "d_v1.5.cls, d_v1.5.jpg"),
    ]


def test_inspect_says_who_applies_a_rotation(lab):
    path = write_parquet(lab.path / "0.parquet", image=[(rotated(), "a.jpg")])
    [odd] = lab.cli("dataset", "inspect", path, "--json").json["workloads"][0]["odd_files"]
    assert odd["reason"].endswith("datasets applies and ParquetDataset does not")
    [row] = load_dataset(lab.path, "parquet", data_files=str(path))
    assert row["image"].size == images.picture().size[::-1] != images.picture().size
