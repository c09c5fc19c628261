"""What `gcp launch` checks and asks for, and `gcp status` and `cancel`. No VM boots here."""

import io
import json
import math
import re
import subprocess
import tarfile
import threading
import zipfile

import google.auth
import pytest
import zstandard
from google.auth.exceptions import DefaultCredentialsError

from imread_benchmark.cli.app import app
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.fleet.gcp import libturbojpeg
from imread_benchmark.fleet.gcp.machines import Machine
from imread_benchmark.fleet.gcp.snapshot import take_snapshot
from tests.fleet.conftest import RESULTS, Launcher
from tests.lab import PROJECT, Output, wait_until


@pytest.fixture
def launcher(lab, cloud):
    """Nothing runs this clone, so little of the source need be copied, committed and packed."""
    return Launcher(lab, cloud, "imread_benchmark/fleet/gcp")


@pytest.fixture
def gcp(launcher, cloud, capsys):
    cloud.compute.boots = False

    def call(command, *flags, **keys):
        if command == "launch":
            flags = (f"--project-root={launcher.clone}", *launcher.flags(*flags, **keys))
        capsys.readouterr()
        app(["gcp", command, *flags], standalone_mode=False)
        return Output(*capsys.readouterr())

    return call


def test_a_dry_run_shows_the_request_that_a_launch_sends_and_contacts_nothing(gcp, cloud):
    cloud.requests.clear()
    dry = gcp("launch", "--dry-run", "--spot", "--max-hours=2", "--boot-disk-gb=64")
    [shown] = dry.json["launches"]
    assert (shown["run_count"], cloud.requests) == (4, [])
    assert 10 / 60 < shown["estimated_hours"] < 12 / 60
    [launch] = gcp("launch", "--no-wait", "--spot", "--max-hours=2", "--boot-disk-gb=64").json[
        "launches"
    ]
    [sent] = [request.body for request in cloud.requests if request.path.endswith("/instances")]
    instance = shown["request"]["instance"]
    assert json.loads(sent.decode().replace(launch["name"], shown["name"])) == instance
    assert instance["scheduling"] == {
        "provisioningModel": "SPOT",
        "maxRunDuration": {"seconds": "7200"},
        "instanceTerminationAction": "DELETE",
        "onHostMaintenance": "TERMINATE",
        "automaticRestart": False,
    }
    assert instance["disks"][0]["autoDelete"]
    assert len(instance["metadata"]["items"][0]["value"]) < 2**18


@pytest.mark.parametrize(
    ("machine", "image", "disk", "maintenance"),
    [
        ("c4-standard-16", "amd64", "hyperdisk-balanced", "TERMINATE"),
        ("c3d-standard-16", "amd64", "pd-balanced", "TERMINATE"),
        ("c4d-standard-16", "amd64", "hyperdisk-balanced", "TERMINATE"),
        ("c4a-standard-16", "arm64", "hyperdisk-balanced", "TERMINATE"),
        ("t2a-standard-4", "arm64", "pd-balanced", "TERMINATE"),
        ("e2-medium", "amd64", "pd-balanced", "MIGRATE"),
    ],
)
def test_each_family_gets_what_it_needs_in_words_that_the_api_knows(
    gcp, machine, image, disk, maintenance
):
    instance = gcp("launch", "--dry-run", machine=machine).json["launches"][0]["request"][
        "instance"
    ]
    boot, scheduling = instance["disks"][0]["initializeParams"], instance["scheduling"]
    assert (boot["sourceImage"][-5:], boot["diskType"].rpartition("/")[2]) == (image, disk)
    assert scheduling["onHostMaintenance"] == maintenance
    wheel = re.search(
        r"uv_url=\S+_(x86_64|aarch64)\.whl", instance["metadata"]["items"][0]["value"]
    )
    assert (wheel[1] == "aarch64") == (image == "arm64")
    from google.cloud import compute_v1  # seconds, which each of xdist's workers would spend

    [interface], known = instance["networkInterfaces"], compute_v1.Scheduling
    # The client does not check these strings.
    assert interface["nicType"] == compute_v1.NetworkInterface.NicType.GVNIC.name
    assert interface["accessConfigs"][0]["type"] in compute_v1.AccessConfig.Type.__members__
    for key in ("provisioningModel", "instanceTerminationAction", "onHostMaintenance"):
        assert scheduling[key] in getattr(known, key[0].upper() + key[1:]).__members__


@pytest.mark.parametrize(
    ("plan", "flags", "message"),
    [
        (
            {"loader": {"worker_profiles": {"workers": 8}}},
            ["--machine-type=e2-micro"],
            "on e2-micro: .* needs about",
        ),
        ({"decoders": ["tensorflow"]}, [], "launch it with --groups tensorflow"),
        ({}, ["--groups=tensorflow"], "mainstream and tensorflow cannot be installed together"),
        ({}, ["--boot-disk-gb=10"], "give --boot-disk-gb 26 or more"),
        ({}, ["--machine-type=c9-standard-2"], "no zone offers the machine type c9-standard-2"),
        (
            {},
            ["--machine-type=c4a-standard-16", "--zone=europe-west4-a"],
            "not offered in europe-west4\n.*us-east1-b",
        ),
        ({}, ["--machine-type=$(id)"], "is not a machine type"),
        ({}, ["--zone=a/../b"], "is not a zone"),
        ({}, ["--subnetwork=a'b"], "not a name in Google Cloud"),
        ({}, ["--groups=mainstraem"], "did you mean 'mainstream'"),
        ({}, ["--results-store=results"], "a VM cannot reach this machine's folders"),
        ({}, ["--results-store=gs://missing"], "bucket does not exist"),
        ({}, ["--dataset-descriptor=../package.json"], "cannot be a key"),
        ({}, ["--dataset-descriptor=datasets/package.json"], "no such object"),
        ({}, ["--project=other"], "permission\n.*Compute Instance Admin"),
        ({}, [f"--plan={PROJECT}/examples/smoke.template.yaml"], "unfilled placeholder"),
    ],
)
def test_nothing_is_spent_on_a_launch_that_cannot_work(gcp, launcher, cloud, plan, flags, message):
    launcher.plan(**plan)
    with pytest.raises(BenchmarkError, match=message):
        gcp("launch", *flags)
    assert not cloud.compute.made


def test_nothing_is_spent_without_credentials(gcp, cloud, monkeypatch):
    def none(**_):
        raise DefaultCredentialsError("Your default credentials were not found.")

    monkeypatch.setattr(google.auth, "default", none)  # the real one asks a metadata server
    monkeypatch.delenv("IMREAD_BENCHMARK_GOOGLE_ENDPOINT")
    with pytest.raises(InputError, match="application-default login"):
        gcp("launch")
    assert not cloud.compute.made


def test_another_zone_is_tried_for_capacity_and_another_region_for_quota(gcp, cloud):
    def tried():
        asked = [r.path.split("/")[-2] for r in cloud.requests if r.path.endswith("/instances")]
        cloud.requests.clear()
        return asked

    cloud.compute.refusals = {"us-central1-b": "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"}
    gcp("launch", "--no-wait", "--zone=us-central1-b")
    assert tried() == ["us-central1-b", "us-central1-a"]
    cloud.compute.refusals = {"us-central1-a": "QUOTA_EXCEEDED"}
    gcp("launch", "--no-wait")
    assert tried() == ["us-central1-a", "us-east1-b"]
    with pytest.raises(BenchmarkError, match=r"QUOTA_EXCEEDED\.\n.*ask for more quota"):
        gcp("launch", "--no-wait", "--zone=us-central1-a")
    assert tried() == ["us-central1-a"]  # never a region that was not named
    assert len(cloud.compute.made) == 2


@pytest.mark.parametrize("action", [429, 503, "drop", "lose"])
def test_an_insert_that_is_retried_makes_one_vm(gcp, cloud, action):
    faults = [cloud.fail(r"POST .*/instances\?", action, 2), cloud.fail("/wait", action)]
    gcp("launch", "--no-wait")
    assert ([fault.hits for fault in faults], len(cloud.compute.made)) == ([2, 1], 1)


@pytest.mark.parametrize("fault", [(r"POST .*/instances\?", "lose"), ("/wait", 403)])
def test_an_insert_with_no_clear_answer_is_not_tried_in_another_zone(
    gcp, cloud, monkeypatch, capsys, fault
):
    monkeypatch.setenv("IMREAD_BENCHMARK_RETRY_SECONDS", "0.2")
    cloud.fail(*fault, math.inf)
    with pytest.raises(BenchmarkError, match=r"may exist.*\n.*gcp status"):
        gcp("launch", "--no-wait")
    assert len(cloud.compute.made) == 1
    assert json.loads(capsys.readouterr().out)["launches"][0]["outcome"] == "UNKNOWN"


def test_a_vm_that_never_writes_is_deleted_even_if_not_ready_at_first(gcp, cloud, monkeypatch):
    monkeypatch.setenv("IMREAD_BENCHMARK_RETRY_SECONDS", "0.01")
    cloud.fail("DELETE ", 400, times=2)
    with pytest.raises(BenchmarkError, match="never wrote to the store: its service account"):
        gcp("launch")
    assert (len(cloud.compute.made), cloud.compute.instances) == (1, {})


def test_the_groups_and_not_the_plan_decide_on_libturbojpeg(gcp, launcher):
    lock = launcher.clone / "uv.lock"
    for brought in ("", '{ name = "pyturbojpeg" }'):
        lock.write_text(lock.read_text().replace("mainstream = []", f"mainstream = [{brought}]"))
        [launch] = gcp("launch", "--no-wait").json["launches"]
        stored = json.loads(launcher.stored(f"launches/{launch['name']}")["launch.json"])
        assert stored["needs_libturbojpeg"] == bool(brought)


def test_status_and_cancel_touch_only_our_vms(gcp, cloud):
    [launch] = gcp("launch", "--no-wait").json["launches"]
    name = launch["name"]
    cloud.compute.instances["theirs"] = cloud.compute.instances[name] | {
        "name": "theirs",
        "labels": {},
    }
    news = {
        "schema_version": "2.0",
        "kind": "news",
        "log": "",
        "stage": "timing",
        "done": 3,
        "total": 4,
    }
    cloud.storage.objects[f"{RESULTS}/launches/{name}/news/1.json"] = json.dumps(news).encode()
    assert gcp("status").stdout.splitlines()[::2] == [name, "  Progress: timing (3 of 4)"]
    with pytest.raises(InputError, match="has no VM theirs that imread-benchmark labelled"):
        gcp("cancel", "theirs")
    gcp("cancel", name)
    assert list(cloud.compute.instances) == ["theirs"]
    assert gcp("status", "--json").json["launches"] == []
    [ended] = gcp("status", "--json", f"--results-store=gs://bucket/{RESULTS}").json["launches"]
    assert (ended["name"], ended["ending"], ended["instance"]) == (name, "CANCELLED", None)


def test_a_follower_outlasts_an_outage_and_deletes_a_vm_that_could_not(gcp, cloud, monkeypatch):
    def finish_but_stay():
        wait_until(lambda: outage.hits == 3)
        cloud.storage.objects[f"{RESULTS}/launches/{cloud.compute.made[0]['name']}/DONE"] = b""

    monkeypatch.setenv("IMREAD_BENCHMARK_RETRY_SECONDS", "0.5")
    outage = cloud.fail(r"GET .*/zones/.*/instances/", 403, times=3)
    cloud.storage.objects[f"{RESULTS}/launches/imread-earlier/FAILED"] = b""
    (vm := threading.Thread(target=finish_but_stay)).start()
    output = gcp("launch")
    vm.join()
    assert output.json["launches"][0]["outcome"] == "DONE"  # not the earlier one's FAILED
    assert output.stderr.count("an injected 403") == 1
    assert list(cloud.compute.deleted_by.values()) == ["the launcher"]


def test_the_snapshot_is_the_tracked_files_as_they_are_now_under_their_hash(launcher):
    clone = launcher.clone
    clean = take_snapshot(clone, ["gcp"])
    (clone / "imread_benchmark/secret.key").write_text("secret")
    (clone / "uv.lock").touch()
    assert take_snapshot(clone, ["gcp"]).key == f"sources/{hash_bytes(clean.archive)}.tar.gz"
    (clone / "link").symlink_to("imread_benchmark/secret.key")
    subprocess.run(["git", "add", "link"], cwd=clone, check=True)
    (clone / "gcp/run.sh").write_text("changed")
    dirty = take_snapshot(clone, ["gcp"])
    with tarfile.open(fileobj=io.BytesIO(dirty.archive)) as archive:
        assert archive.extractfile("gcp/run.sh").read() == b"changed"
        assert archive.getmember("link").issym()
        assert not any("secret.key" in name for name in archive.getnames())
    assert dirty.revision == f"{clean.revision}-dirty"
    assert "not sent: imread_benchmark/secret.key" in dirty.warnings[1]


def test_with_no_zone_named_the_default_region_comes_first_and_nothing_leaves_the_us():
    zones = ("europe-west4-a", "us-west1-a", "us-central1-f", "us-east1-b", "us-central1-a")
    machine = Machine("c4-standard-2", 2, 2**33, False, zones)
    assert machine.zones_to_try([]) == [
        "us-central1-a",
        "us-central1-f",
        "us-east1-b",
        "us-west1-a",
    ]


def test_libturbojpeg_is_taken_only_from_the_pinned_package(cloud, monkeypatch, tmp_path):
    with tarfile.open(fileobj=(inner := io.BytesIO()), mode="w") as archive:
        link, real = tarfile.TarInfo("lib/libturbojpeg.so.0"), tarfile.TarInfo("lib/real")
        link.type, link.linkname, real.size = tarfile.SYMTYPE, "real", 4
        archive.addfile(link)
        archive.addfile(real, io.BytesIO(b"\x7fELF"))
    with zipfile.ZipFile(outer := io.BytesIO(), "w") as package:
        package.writestr("pkg-x.tar.zst", zstandard.compress(inner.getvalue()))
    pinned = dict.fromkeys(libturbojpeg.PACKAGES, ("x.conda", hash_bytes(outer.getvalue())))
    monkeypatch.setattr(libturbojpeg, "CHANNEL", cloud.url)
    monkeypatch.setattr(libturbojpeg, "PACKAGES", pinned)
    cloud.files["/x.conda"] = outer.getvalue()
    assert libturbojpeg.fetch_libturbojpeg(tmp_path).read_bytes() == b"\x7fELF"
    cloud.files["/x.conda"] += b"!"
    with pytest.raises(BenchmarkError, match="not the file that is pinned"):
        libturbojpeg.fetch_libturbojpeg(tmp_path)
