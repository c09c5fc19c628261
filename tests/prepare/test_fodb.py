import json
import os
import zipfile
from pathlib import Path

import pytest

from imread_benchmark.datasets.package import Package
from tests import fodb
from tests.lab import PROJECT


def build(lab, parts, *flags, output="data", scenes=2, **options):
    archives = [f"--archive={part}" for part in parts]
    flags = (*archives, f"--scene-count={scenes}", f"--output-root={output}", *flags)
    return lab.cli("dataset", "fodb-package", *flags, **options)


def names(output, workload_id):
    return [e.name for e in Package.open(Path(output["descriptor"])).workload(workload_id).entries]


def left_behind(lab):
    return [path for path in (lab.path / "data").rglob("*") if path.is_file()]


@pytest.fixture
def parts(lab):
    return fodb.write_parts(lab.path / "zips", fodb.members())


def test_twelve_scenes_give_the_papers_counts_and_its_templates_their_runs(lab):
    parts = fodb.write_parts(lab.path / "zips", fodb.members(scenes=14))
    built = build(lab, parts, scenes=12).json
    counts = {key: each["item_count"] for key, each in built["workloads"].items()}
    assert counts == {"fodb-native": 324, "fodb-mixed": 1620}
    assert all("/orig/" in name for name in names(built, "fodb-native"))
    assert not any("/orig/" in name for name in names(built, "fodb-mixed"))
    for template, runs in (("smoke", 9), ("experiment", 375), ("tensorflow", 15)):
        path = PROJECT / f"examples/fodb-{template}.template.yaml"
        flags = ("--package-descriptor", built["descriptor"], "--output-dir", template)
        plans = lab.cli("plan", "instantiate", path, *flags).json["plans"]
        assert [plan["run_count"] for plan in plans] == [runs, runs]
    lab.cli("plan", "expand", "experiment/fodb-native.yaml", "--output", "runs.json")
    runs = json.loads((lab.path / "runs.json").read_text())["runs"]
    assert (len(runs), len({run["decoder"] for run in runs})) == (375, 12)
    assert {run["workers"] for run in runs} == {None, 0, 2, 4, 8}


def test_the_default_seed_picks_the_papers_scenes_and_the_package_names_the_rule(lab):
    parts = fodb.write_parts(lab.path / "zips", fodb.members(devices=1, scenes=143))
    built = build(lab, parts, "--device-count=1", scenes=12).json
    assert list(map(int, built["scenes"])) == [18, 29, 60, 76, 79, 80, 85, 87, 123, 130, 136, 138]
    provenance = Package.open(Path(built["descriptor"])).descriptor.provenance
    assert provenance["scene_rule"] == "fodb-scene-v2"


def test_the_views_are_hard_links_to_one_extraction(lab, parts):
    built = build(lab, parts, "--mixed-with-originals").json
    assert built["workloads"]["fodb-mixed"]["item_count"] == 2 * 27 * 6
    native, mixed = (Path(built["workloads"][f"fodb-{k}"]["view"]) for k in ("native", "mixed"))
    assert len(names(built, "fodb-native")) == 2 * 27
    for name in names(built, "fodb-native"):
        assert (native / name).samefile(mixed / name)
        assert (native / name).read_bytes() == fodb.content(name)
    again = lab.cli("dataset", "package", "--name=v", f"--workload=v={mixed}", "--output-root=v")
    manifest_id = built["workloads"]["fodb-mixed"]["manifest_id"]
    assert again.json["workloads"]["v"]["manifest_id"] == manifest_id
    (native / name).write_bytes(b"edited")
    assert build(lab, parts, "--mixed-with-originals").json == built
    assert (native / name).read_bytes() == fodb.content(name)


def test_order_place_day_and_zip64_do_not_change_the_package(lab, parts):
    first = build(lab, parts).json
    others = fodb.write_parts(
        lab.path / "else where", fodb.members(), shuffle=1, zip64=True, prefix="FODB/", parts=5
    )
    assert b"PK\x06\x06" in others[0].read_bytes()  # the ZIP64 end record
    for part in others:
        os.utime(part, (1, 1))
    lab.variables |= {"TZ": "Pacific/Kiritimati", "PYTHONHASHSEED": "7", "LC_ALL": "C"}
    second = build(lab, [*reversed(others), others[0]], output="other").json
    assert second["package_id"] == first["package_id"]
    assert build(lab, parts, "--seed=3").json["scenes"] != first["scenes"]


def test_an_incomplete_scene_is_never_chosen(lab, parts):
    scene = int(build(lab, parts).json["scenes"][0])
    fewer = [name for name in fodb.members() if name != fodb.name(27, "twitter", scene)]
    assert f"{scene:04}" not in build(lab, fodb.write_parts(lab.path / "b", fewer)).json["scenes"]


def damage(part, member):
    data = bytearray(part.read_bytes())
    data[data.index(fodb.content(member)) + 200] ^= 1
    part.write_bytes(data)


def test_a_bad_crc_matters_only_in_a_chosen_scene(lab, parts):
    built = build(lab, parts, output="sound").json
    unused = next(n for n in range(1, 5) if f"{n:04}" not in built["scenes"])
    damage(parts[2], fodb.name(27, "orig", unused))
    assert build(lab, parts, output="sound").json == built
    damage(parts[2], member := fodb.name(27, "orig", int(built["scenes"][1])))
    error = build(lab, parts, status=2).stderr
    assert f"part3.zip: {member} cannot be read: Bad CRC-32" in error
    assert not left_behind(lab)


def test_the_byte_limit_is_checked_before_anything_is_read(lab, parts):
    size = sum(len(fodb.content(name)) for name in fodb.members() if "/orig/" not in name)
    build(lab, parts, f"--compressed-byte-limit={size}", scenes=4, output="fits")
    damage(parts[0], fodb.name(1, "orig", 1))
    error = build(lab, parts, f"--compressed-byte-limit={size - 1}", scenes=4, status=2).stderr
    assert f"fodb-mixed would hold at least {size:,} bytes" in error
    assert not (lab.path / "data").exists()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("forgotten", "18 devices, not 27: a part is missing (D10, D11, "),
        ("absent", "part2.zip: no such file"),
        ("cut", "part2.zip: not a folder, nor a whole ZIP"),
        ("foreign", "part2.zip: holds no image of FODB's scenes"),
        ("rival", "differs from D01_Phone_1/orig/D01_img_orig_0001.jpg of"),
        ("few", "4 complete scenes of 4, and --scene-count is 5"),
    ],
)
def test_bad_parts_are_named_and_nothing_is_left(lab, parts, fault, said):
    if fault == "forgotten":
        del parts[1]
    elif fault == "absent":
        parts[1].unlink()
    elif fault == "cut":
        parts[1].write_bytes(parts[1].read_bytes()[:5000])
    elif fault in ("foreign", "rival"):
        with zipfile.ZipFile(parts[1], "w" if fault == "foreign" else "a") as archive:
            archive.writestr("cat.jpg" if fault == "foreign" else fodb.name(1, "orig", 1), b"?")
    assert said in build(lab, parts, scenes=5 if fault == "few" else 2, status=2).stderr
    assert not left_behind(lab)


def test_a_part_of_fodb_can_be_asked_for_and_is_recorded(lab, parts):
    built = build(lab, parts[:1], "--device-count=9").json
    assert built["workloads"]["fodb-native"]["item_count"] == 18
    assert Package.open(Path(built["descriptor"])).descriptor.provenance["device_count"] == "9"
