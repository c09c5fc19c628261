import hashlib
import io
import json
import tarfile
from pathlib import Path

import numpy as np
import PIL
import pytest
from PIL import Image, ImageCms, JpegImagePlugin, PngImagePlugin

from tests import images, specimens
from tests.lab import PROJECT

CREDIT = ("--source-name=Made up", "--source-release=1", "--source-license=CC0")
SMALL = ("--long-edge=32", "--long-edge=64", "--quality=50", "--quality=95")


def png(image, **options):
    return images.encode(image, "PNG", **options)


SOURCES = {
    "wide.png": png(images.picture(1, (100, 67))),
    "sub/tall.png": png(images.picture(2, (45, 128))),
    "alpha.png": png(images.picture(3, (64, 64)).convert("RGBA")),
    "grey.png": png(images.picture(4, (80, 1)).convert("L")),
}


def build(lab, *flags, source="images", output="data", **options):
    places = (f"--source-dir={source}", f"--output-root={output}")
    return lab.cli("dataset", "controlled-package", *places, *CREDIT, *flags, **options)


def files(built, workload_id):
    folder = Path(built["descriptor"]).parent
    entries = json.loads((folder / f"manifests/{workload_id}.json").read_text())["entries"]
    with tarfile.open(folder / "items.tar") as tar:
        return {entry["name"]: tar.extractfile(entry["item_id"]).read() for entry in entries}


def test_the_defaults_give_sixteen_workloads_that_the_template_fits(lab):
    lab.folder({"a.png": png(images.picture(size=(2048, 40)))})
    built = build(lab).json
    sizes, qualities = ("le0512", "le1024", "le2048", "native"), ("050", "075", "090", "095")
    assert list(built["workloads"]) == [f"controlled-{s}-q{q}" for s in sizes for q in qualities]
    template = PROJECT / "examples/controlled-ablation.template.yaml"
    flags = ("--package-descriptor", built["descriptor"], "--output-dir=plans")
    plans = lab.cli("plan", "instantiate", template, *flags).json["plans"]
    assert [plan["run_count"] for plan in plans] == [40] * 16


def test_every_cell_is_the_same_sources_in_the_same_order_encoded_as_stated(lab):
    lab.folder(SOURCES)
    built = build(lab, *SMALL, "--subsampling=4:2:2").json
    cells = {key: files(built, key) for key in built["workloads"]}
    assert len(cells) == 6
    assert len({tuple(cell) for cell in cells.values()}) == 1
    expected = {
        "le0032": {"wide": (32, 21), "sub/tall": (11, 32), "alpha": (32, 32), "grey": (32, 1)},
        "le0064": {"wide": (64, 43), "sub/tall": (23, 64), "alpha": (64, 64), "grey": (64, 1)},
        "native": {"wide": (100, 67), "sub/tall": (45, 128), "alpha": (64, 64), "grey": (80, 1)},
    }
    for key, cell in cells.items():
        _, edge, quality = key.split("-")
        for stem, size in expected[edge].items():
            source = Image.open(io.BytesIO(SOURCES[f"{stem}.png"])).convert("RGB")
            resized = source.resize(size, Image.Resampling.LANCZOS)
            plain = images.encode(resized, quality=int(quality[1:]), subsampling=1)
            assert cell[f"{stem}.jpg"] == plain
    provenance = json.loads(Path(built["descriptor"]).read_text())["provenance"]
    assert provenance["sha256 of wide.png"] == hashlib.sha256(SOURCES["wide.png"]).hexdigest()
    assert provenance["encoder"] == f"Pillow {PIL.__version__}"
    assert (provenance["design"], provenance["source_license"]) == ("controlled", "CC0")


def test_metadata_is_stripped_and_16_bit_grey_is_scaled(lab):
    text = PngImagePlugin.PngInfo()
    text.add_text("comment", "secret")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[0x0112] = 6
    tagged = png(images.picture(), pnginfo=text, icc_profile=profile, exif=exif)
    lab.folder({"a.png": tagged, "b.png": png(Image.fromarray(np.full((40, 40), 0x8040, "u2")))})
    built = build(lab, "--long-edge=32", "--quality=90", "--no-native").json
    assert list(built["workloads"]) == ["controlled-le0032-q090"]
    cell = {k: Image.open(io.BytesIO(v)) for k, v in files(built, *built["workloads"]).items()}
    assert [marker for marker, _ in cell["a.jpg"].applist] == ["APP0"]
    assert (cell["a.jpg"].size, JpegImagePlugin.get_sampling(cell["a.jpg"])) == ((32, 22), 2)
    assert np.unique(cell["b.jpg"]).tolist() == [0x80]


def test_a_source_with_a_large_text_chunk_is_no_damaged_one(lab):
    folder = lab.folder({"a.png": specimens.lossless()["large-text.png"][0]})
    flags = [f"--source-{key}=x" for key in ("name", "release", "license")]
    flags += [f"--source-dir={folder}", "--output-root=data", "--long-edge=32", "--quality=90"]
    built = lab.cli("dataset", "controlled-package", *flags).json
    assert [each["item_count"] for each in built["workloads"].values()] == [1, 1]


def test_another_place_and_fewer_cores_give_the_same_package_and_another_seed_does_not(lab):
    lab.folder(SOURCES)
    first = build(lab, *SMALL).json
    images.write_folder(lab.path / "b", dict(reversed(SOURCES.items())))
    flags = ("--long-edge=64", "--long-edge=32", "--quality=95", "--quality=50", "--quality=50")
    second = build(lab, *flags, source="b", output="other", prefix=("taskset", "-c", "0")).json
    assert second["package_id"] == first["package_id"]
    key = "controlled-native-q050"
    assert list(files(build(lab, *SMALL, "--seed=1").json, key)) != list(files(first, key))


def see_through():
    image = images.picture().convert("RGBA")
    image.putpixel((3, 3), (0, 0, 0, 254))
    return png(image)


@pytest.mark.parametrize(
    "bad",
    [
        {
            "small.png": (
                png(images.picture(size=(63, 20))),
                "63x20 is smaller than the long edge",
            ),
            "lossy.jpg": (images.jpeg(), "a JPEG"),
            "renamed.png": (images.jpeg(), "a JPEG"),
            "empty.png": (b"", "not a PNG"),
        },
        {
            "clear.png": (see_through(), "has transparent pixels"),
            "keyed.png": (png(Image.new("P", (70, 9)), transparency=0), "has transparent pixels"),
            "cut.png": (images.png()[:300], "a damaged PNG"),
            "moving.png": (
                png(images.picture(), save_all=True, append_images=[images.picture(1)]),
                "an animation of 2 frames",
            ),
        },
    ],
    ids=["headers", "pixels"],
)
def test_unfit_sources_are_refused_by_name_all_at_once(lab, bad):
    lab.folder(SOURCES | {name: data for name, (data, _) in bad.items()})
    error = build(lab, *SMALL, status=2).stderr
    for name, (_, said) in bad.items():
        assert f"error: images/{name}: {said}" in error
    assert not [path for path in (lab.path / "data").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--compressed-byte-limit=2000", "over the --compressed-byte-limit of 2,000"),
        ("--subsampling=420", "did you mean '4:2:0'"),
        ("--quality=101", "--quality"),
        ("--source-license= ", "--source-license is empty"),
    ],
)
def test_a_broken_limit_or_a_bad_flag_leaves_nothing(lab, flag, said):
    lab.folder(SOURCES)
    assert said in build(lab, *SMALL, flag, status=2).stderr
    assert not [path for path in (lab.path / "data").rglob("*") if path.is_file()]
