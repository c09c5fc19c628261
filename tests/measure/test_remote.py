import json
import shutil

import pytest

from tests.lab import Lab, wait_until

STORE = "--remote-store=store"


def tree(root, *folders):
    return {
        path.relative_to(root): path.read_bytes()
        for folder in folders or ("runs", "campaigns", "support/sets")
        for path in (root / folder).rglob("*.json")
    }


def pull(lab, output="pulled", **options):
    return lab.cli("artifacts", "pull", "store", "--output-root", output, **options)


def markers(lab, folder="runs"):
    return sorted(lab.path.glob(f"store/commits/{folder}/*/COMMITTED-*.json"))


def payload(lab, marker, name):
    return lab.path / "store/payloads" / json.loads(marker.read_text())["files"][name]["sha256"]


@pytest.fixture(scope="module")
def _stored(_finished, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("stored"))
    shutil.copytree(_finished.path, lab.path, dirs_exist_ok=True)
    output = lab.campaign(STORE)
    assert (output.counts, output.json["remote"]["uploaded"]) == ((0, 4, 0), 4)
    return lab


@pytest.fixture
def stored(_stored, tmp_path):
    """Four bundles that were measured without a store, and sent up afterwards."""
    shutil.copytree(_stored.path, tmp_path, dirs_exist_ok=True)
    return Lab(tmp_path)


def test_a_pull_gives_the_same_root_and_another_machine_resumes(stored):
    original = tree(stored.root)
    assert pull(stored).json["bundle_count"] == 4
    assert tree(stored.path / "pulled") == original
    again = pull(stored).json
    assert (again["bundle_count"], again["new_bundle_count"]) == (4, 0)
    shutil.rmtree(stored.root)
    output = stored.campaign(STORE)
    assert (output.counts, output.json["remote"]["pulled"]) == ((0, 4, 0), 4)
    assert tree(stored.root) == original


def test_payloads_without_a_marker_are_invisible_and_block_nothing(stored):
    markers(stored)[0].unlink()
    (stored.path / "store/commits/runs/.DS_Store").touch()
    output = pull(stored)
    assert (output.json["bundle_count"], output.json["missing_run_count"]) == (3, 1)
    assert stored.campaign(STORE).json["remote"]["uploaded"] == 1


@pytest.mark.parametrize(
    ("damage", "local_copy"),
    [("payload", True), ("payload", False), ("lost payload", True), ("marker", False)],
)
def test_a_damaged_commit_is_reported_then_superseded_never_overwritten(stored, damage, local_copy):
    marker = markers(stored)[0]
    victim = marker if damage == "marker" else payload(stored, marker, "samples.json")
    victim.unlink() if damage == "lost payload" else victim.write_bytes(b"{")
    output = pull(stored, status=1)
    assert output.json["bundle_count"] == 3
    assert str(marker) in output.stderr
    if not local_copy:
        shutil.rmtree(stored.root)
    assert stored.campaign(STORE).counts == ((0, 4, 0) if local_copy else (1, 3, 0))
    assert damage == "lost payload" or victim.read_bytes() == b"{"
    assert pull(stored).json["bundle_count"] == 4
    assert tree(stored.path / "pulled") == tree(stored.root)


def test_a_damaged_support_set_is_mended_once_for_all_its_bundles(stored):
    payload(stored, *markers(stored, "support"), "document.json").write_bytes(b"")
    assert pull(stored, status=1).json["bundle_count"] == 0
    assert stored.campaign(STORE).json["remote"]["uploaded"] == 0
    assert pull(stored).json["bundle_count"] == 4


def test_a_commit_of_a_newer_schema_is_left_alone(stored):
    marker = markers(stored)[0]
    marker.write_text(marker.read_text().replace('"2.0"', '"3.0"'))
    assert "upgrade imread-benchmark" in stored.campaign(STORE, status=2).stderr
    assert len(markers(stored)) == 4


def test_of_two_machines_bundles_the_first_stays_whole(stored):
    first = tree(stored.root, "runs")
    shutil.rmtree(stored.root)
    stored.campaign()
    second = tree(stored.root, "runs")
    output = stored.campaign(STORE)
    assert (output.json["remote"]["uploaded"], len(output.json["remote"]["rival_run_keys"])) == (
        0,
        4,
    )
    pull(stored)
    pull(stored, stored.root)
    assert tree(stored.path / "pulled", "runs") == first != second == tree(stored.root, "runs")


def test_two_campaigns_that_race_leave_one_valid_bundle_for_each_run(lab):
    lab.plan(repetitions=3)
    racers = [
        lab.start("campaign", "run", "plan.yaml", STORE, f"--artifact-root={n}") for n in "ab"
    ]
    for racer in racers:
        assert json.loads(racer.communicate()[0])["complete"]
    assert len(markers(lab)) == 3
    assert pull(lab).json["bundle_count"] == 3


def test_while_the_store_is_away_bundles_stay_local_and_go_up_later(lab):
    lab.install("gated")
    lab.plan(["gated"], repetitions=2)
    lab.variables["GATE"] = str(lab.path / "gate")
    with lab.start(*lab.campaign_arguments(), STORE) as process:
        wait_until(lambda: markers(lab, "campaigns"))
        (lab.path / "store").rename(lab.path / "unmounted")
        (lab.path / "gate").touch()
        stdout, stderr = process.communicate()
    output = json.loads(stdout)
    assert (process.returncode, output["complete"], output["remote"]["pending"]) == (1, False, 2)
    assert "2 bundles not uploaded" in stderr
    assert not (lab.path / "store").exists()
    (lab.path / "unmounted").rename(lab.path / "store")
    assert lab.campaign(STORE).counts == (0, 2, 0)
    assert pull(lab).json["bundle_count"] == 2


def test_a_campaign_lengthened_on_another_machine_says_so(stored):
    shutil.rmtree(stored.root)
    stored.plan(["pillow", "simplejpeg"], repetitions=3, measurement={"schedule": "turns"})
    output = stored.campaign(STORE)
    assert output.counts == (2, 4, 0)
    assert "lengthened" in output.warnings


def test_a_store_that_cannot_be_used_stops_before_any_work(tmp_path):
    lab = Lab(tmp_path)
    lab.plan()
    assert "cannot be used" in lab.campaign("--remote-store=plan.yaml/x", status=1).stderr
    assert not lab.attempts()
    assert "no such directory" in pull(lab, status=2).stderr
    (lab.path / "store").mkdir()
    assert "holds no campaign" in pull(lab, status=2).stderr
