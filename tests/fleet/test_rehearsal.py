"""`gcp/run.sh`, the real clients, and the real startup script, against a loopback service."""

import json
import math
import re
import signal
import subprocess
import sys
import tomllib

from tests.lab import PROJECT, wait_until


def test_a_preempted_launch_is_finished_by_the_next_which_runs_only_the_rest(launcher, cloud, lab):
    def preempt_after_one_bundle(_name):
        if launcher.stored("commits/runs"):
            cloud.compute.end_all()

    cloud.storage.on_create = preempt_after_one_bundle
    first = launcher.run("--spot", status=1)
    assert (first.json["launches"][0]["outcome"], first.json["bundle_count"]) == ("LOST", 1)
    assert "is gone with no outcome: preempted" in first.stderr
    assert "newly built" in first.stderr
    [kept] = lab.bundles()

    def go_down_after_the_next_bundle(_name):
        if len(launcher.stored("commits/runs")) == 2 and not cloud.faults:
            cloud.fail("POST /upload.*multipart", 400, times=4)  # which no client retries

    cloud.storage.on_create, cloud.requests[:] = go_down_after_the_next_bundle, []
    second = launcher.run()
    [launch] = second.json["launches"]
    assert launch["run_counts"] == {"completed": 3, "skipped": 1, "failed": 0}
    assert (launch["outcome"], second.json["complete"], cloud.faults[0].hits) == ("DONE", True, 4)
    assert "restored from the store" in second.stderr
    assert list(cloud.storage.objects)[-1].endswith(f"/launches/{launch['name']}/DONE")
    assert b"stay here for now" in launcher.stored(f"launches/{launch['name']}")["log.txt"]
    assert not cloud.compute.instances
    assert sum("/items.tar" in request.line for request in cloud.requests) == 1
    assert lab.cli("campaign", "status", lab.root, "--json").json["complete"]
    assert len(lab.bundles()) == len(launcher.stored("commits/runs")) == 4
    assert kept in lab.bundles()
    revision = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=launcher.clone, text=True)
    for run in (bundle["run"] for bundle in lab.bundles()):
        where = [run["platform"][key] for key in ("machine_type", "location", "cloud_provider")]
        assert where == ["c4-standard-16", "us-central1-a", "gcp"]
        assert run["runner"]["revision"] == revision.strip()
        assert run["environment"]["lock_hash"]
        assert re.fullmatch(r".+-[0-9a-f]{8}", run["platform"]["host"])  # its boot's
    assert not list(lab.path.rglob("touched"))  # the store's name stayed text


def test_a_failure_gives_failed_its_log_and_a_deletion_unless_it_is_kept(launcher, cloud, lab):
    """The first VM fails before it builds an environment, and the second in its plan."""
    launcher.plan(["pillow"], repetitions=1, execution={"run_timeout_seconds": 0.001})
    cloud.fail(r"GET .*/sources/.*alt=media", 403, math.inf)
    [launch] = launcher.run("--no-wait").json["launches"]
    assert launch["outcome"] == "RUNNING"
    wait_until(lambda: not cloud.compute.instances)
    stored = launcher.stored(f"launches/{launch['name']}")
    assert (list(stored)[-2:], cloud.compute.deleted_by) == (
        ["log.txt", "FAILED"],
        {launch["name"]: "itself"},
    )
    assert b"an injected 403" in stored["log.txt"]

    cloud.faults.clear()
    kept = launcher.run("--keep-on-failure", status=1)
    [name] = cloud.compute.instances
    wait_until(lambda: cloud.compute.has_finished(name))
    assert list(cloud.compute.instances) == [name] != [launch["name"]]
    stored = launcher.stored(f"launches/{name}")
    assert list(stored)[-2:] == ["log.txt", "FAILED"]
    assert b"timed out after 0.001 s" in stored["log.txt"]
    assert f"until `imread-benchmark gcp cancel {name} --project the-project`" in kept.stderr
    [failure] = lab.root.glob("failures/*.json")
    assert "timed out" in json.loads(failure.read_text())["cause"]


def test_a_script_that_dies_early_still_ends_its_vm_and_an_earlier_done_is_not_its_own(
    launcher, cloud
):
    cloud.storage.objects[f"{launcher.flags()[3].split('/', 3)[3]}/launches/imread-old/DONE"] = b""
    cloud.fail(r"GET .*/sources/.*alt=media", 403, math.inf)
    cloud.fail("POST /upload.*/FAILED", "lose")
    output = launcher.run(script="run.sh", status=1)
    assert (output.json["launches"][0]["outcome"], output.json["bundle_count"]) == ("FAILED", None)
    assert "an injected 403" in output.stderr
    assert not cloud.compute.instances


def test_an_interrupted_launcher_says_how_to_watch_and_cancel(launcher, cloud):
    cloud.compute.boots = False
    many = {"script": "run-many.sh", "machine": "c3d-standard-16,c4a-standard-16"}
    with launcher.start("--zones=us-central1-b,us-east1-b", **many) as process:
        wait_until(
            lambda: any("/launches/" in r.line and r.method == "GET" for r in cloud.requests)
        )
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert [vm["zone"][-10:] for vm in cloud.compute.made] == ["central1-b", "us-east1-b"]
    assert re.findall(r"gcp cancel (\S+) --project the-project", said) == list(
        cloud.compute.instances
    )
    assert "gcp status --project the-project --results-store 'gs://bucket/results of" in said


_FIRST_STEP = """
import sys
from importlib.metadata import packages_distributions
before = set(sys.modules)
import imread_benchmark.cli.app, imread_benchmark.fleet.gcp.agent
owners = packages_distributions()
print(*{owner for name in set(sys.modules) - before for owner in owners.get(name, ())})
"""


def test_a_vms_first_step_imports_only_what_its_small_group_brings():
    locked = {
        each["name"]: each for each in tomllib.loads((PROJECT / "uv.lock").read_text())["package"]
    }
    waiting, brought = list(locked["imread-benchmark"]["dev-dependencies"]["vm"]), set()
    while waiting:
        if (name := waiting.pop()["name"]) not in brought:
            brought.add(name)
            waiting += locked[name].get("dependencies", [])
    imported = subprocess.check_output([sys.executable, "-c", _FIRST_STEP], text=True)
    names = set(imported.lower().replace("_", "-").split()) - {"imread-benchmark"}
    assert "pydantic" in names <= brought
    assert not brought & {"torch", "numpy"}
