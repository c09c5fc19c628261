"""Real files of each released format. They are never regenerated: a failure here is a break."""

import json
import tarfile
from dataclasses import replace

import pytest

from imread_benchmark.core.documents import read_document
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.environments.environment import EnvironmentDescriptor
from imread_benchmark.environments.freeze import read_freeze
from imread_benchmark.environments.platform import PlatformDescriptor
from imread_benchmark.evidence.campaign import RunKeys
from imread_benchmark.plans.plan import Configuration
from imread_benchmark.plans.reader import read_plan
from tests import interface
from tests.lab import PROJECT


@pytest.fixture(params=["2.0"])
def frozen(request):
    return PROJECT / "tests/frozen" / request.param


@pytest.fixture(params=["2.0", "2.0/storage", "2.0/training", "sealed", "quick"])
def campaign(request):
    """A folder with a plan, its package, its root and its results."""
    return PROJECT / "tests/frozen" / request.param


def stored(path):
    return json.loads(path.read_text())


def test_the_same_images_still_give_the_same_package(frozen, tmp_path):
    package = read_plan(frozen / "plan.yaml").package
    package.verify()
    with tarfile.open(package.path.with_name("items.tar")) as tar:
        items = [
            NewItem(entry.name, entry.label, tar.extractfile(entry.item_id).read())
            for entry in package.workload("main").entries
        ]
    rebuilt = build_package("frozen", {"main": items}, tmp_path, {"source": "generated"})
    assert rebuilt.descriptor.package_id == package.path.parent.name


def test_the_plan_still_expands_to_the_same_runs_under_the_same_keys(campaign):
    plan = read_plan(campaign / "plan.yaml")
    [record] = map(stored, campaign.glob("root/campaigns/*.json"))
    conditions = {
        key: record[key] for key in ("environment_id", "platform_id", "runner_id", "label")
    }
    medium = record["runs"][0]["config"].get("medium")  # a campaign adds it, from the disk
    placed = [Configuration(**c.model_dump() | {"medium": medium}) for c in plan.configurations]
    plan = replace(plan, configurations=placed)
    maker = RunKeys(plan.identity.plan_id, **conditions)
    support_set_id = record["runs"][0]["support_set_id"]
    keys = [maker.key(slot.config, support_set_id, slot.block) for slot in plan.expand()]
    assert keys == [run["run_key"] for run in record["runs"]]


def test_the_descriptors_still_open(frozen):
    [environment] = frozen.glob("root/environments/*.json")
    platform = frozen / "root/platform.json"
    assert read_document(EnvironmentDescriptor, environment).environment_id == environment.stem
    assert (
        read_document(PlatformDescriptor, platform).platform_id == stored(platform)["platform_id"]
    )


def test_the_bundles_are_still_valid_and_give_the_same_results(campaign, lab):
    root = campaign / "root"
    count = len(list(root.glob("runs/*")))
    assert lab.cli("artifacts", "validate", root).json["bundle_count"] == count > 0
    [status] = lab.cli("campaign", "status", root, "--json").json["campaigns"]
    assert status["complete"]
    for row, expected in zip(status["results"], stored(campaign / "results.json"), strict=True):
        for key, value in expected.items():
            assert row[key] == pytest.approx(value), key


def test_the_store_still_gives_the_same_bundles(frozen, lab):
    assert (
        lab.cli("artifacts", "pull", frozen / "store", "--output-root", lab.root).json[
            "bundle_count"
        ]
        == 8
    )
    for path in frozen.glob("root/runs/*/*"):
        assert (lab.root / path.relative_to(frozen / "root")).read_bytes() == path.read_bytes()


def test_a_frozen_environments_descriptor_and_note_still_open(frozen):
    descriptor = read_document(EnvironmentDescriptor, frozen / "provisioned/descriptor.json")
    assert read_freeze(frozen / "provisioned").lock_hash == descriptor.lock_hash is not None


@pytest.mark.parametrize("part", ["commands", "api"])
def test_no_flag_and_no_public_name_is_lost_or_becomes_required(frozen, part):
    now = getattr(interface, part)()
    assert list(interface.breaks(stored(frozen / "interface.json")[part], now)) == []
    assert list(interface.breaks(interface.frozen()[part], now)) == []
    # What has a place says so in its name, so the order in --help is free.
    new, old = ({k: set(v) for k, v in each.items()} for each in (now, interface.frozen()[part]))
    assert new == old, "run `python -m tests.interface` to freeze what is new"


def test_no_released_json_key_has_left_the_record(frozen):
    for command, places in stored(frozen / "interface.json")["json"].items():
        for place, keys in places.items():
            assert set(keys) <= set(interface.frozen()["json"][command][place])


def test_a_break_would_be_seen():
    before, now = {"a": ["--x", "--y", "0!"], "b": []}, {"a": ["--y!", "0", "--z"]}
    assert list(interface.breaks(before, now)) == [
        "a lost --x",
        "a lost --y",
        "a requires --y!",
        "b is gone",
    ]
    with pytest.raises(AssertionError, match=r"has lost .*plan_id"):
        interface.check_output(["plan", "validate"], {"schema_version": "2.0"})
