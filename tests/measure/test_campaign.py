import json
import resource
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from imread_benchmark.plans.protocols.registry import PROTOCOLS
from tests import images
from tests.lab import PROJECT, Lab, wait_until


def test_the_smoke_template_unedited_gives_nine_valid_bundles(lab):
    package = ("--name=x", f"--workload=web={lab.folder()}", "--output-root=data")
    descriptor = lab.cli("dataset", "package", *package).json["descriptor"]
    template = PROJECT / "examples/smoke.template.yaml"
    flags = ("--package-descriptor", descriptor, "--output-dir=plans")
    [plan] = lab.cli("plan", "instantiate", template, *flags).json["plans"]
    assert (plan["path"], plan["run_count"]) == (str(lab.path / "plans/web.yaml"), 9)
    expanded = lab.cli("plan", "expand", plan["path"], "--output=runs.json").json
    assert expanded["plan_id"] == plan["plan_id"]
    output = lab.cli("campaign", "run", plan["path"], "--artifact-root", lab.root)
    assert (output.json["complete"], output.counts) == (True, (9, 0, 0))
    checked = lab.cli("artifacts", "validate", lab.root).json
    assert (checked["status"], checked["bundle_count"]) == ("valid", 9)
    bundles = sorted(lab.bundles(), key=lambda bundle: bundle["run"]["started_at"])
    planned = json.loads((lab.path / "runs.json").read_text())["runs"]
    assert [b["run"]["config"]["settings"] for b in bundles] == [r["settings"] for r in planned]
    assert len({bundle["runtime"]["process"]["pid"] for bundle in bundles}) == 9
    assert all(len(bundle["run"]["turn_group"]) == 1 for bundle in bundles)
    assert all(bundle["summary"]["timed_seconds"] >= 1 for bundle in bundles)


@pytest.mark.fresh
def test_every_protocol_runs_in_new_interpreters(lab):
    """In most other tests, the imports have been done before a worker starts."""
    shutil.copy(PROJECT / "tests/worker/models.py", lab.path / "mine.py")
    pipeline = {"crop": 8, "ceiling": False, "worker_profiles": {"workers": 1, "batch_size": 2}}
    spawned = {"workers": 1, "multiprocessing_start_method": "spawn"}
    protocols = {
        "decode-memory": {},
        "loader-supply": {"worker_profiles": [spawned]},
        "storage-supply": {"layouts": "lmdb", "crop": 8},
        "simulated-step": pipeline | {"step_ms": 1},
        "train-step": pipeline | {"model": "mine:tiny"},
    }
    assert protocols.keys() == PROTOCOLS.keys() - {"script-supply"}
    lab.plan(matrix={"decoders": ["opencv"], "protocols": protocols})
    assert lab.campaign().counts == (len(protocols), 0, 0)


def test_the_real_workers_are_probed_and_each_has_work(lab):
    keys = ("multiprocessing_start_method", "delivery", "crop", "persistent_workers")
    cases = [
        ("fork", "array", None, False),
        ("fork", "tensor", None, True),
        ("spawn", "tensor", 32, True),
        ("forkserver", "array", 32, True),
    ]
    profiles = [dict(zip(keys, case, strict=True), workers=2, batch_size=8) for case in cases]
    loader, measurement = {"worker_profiles": profiles}, {"minimum_timed_seconds": 0.3}
    lab.plan({"opencv": {"threads": 3}}, images.plain(3), loader=loader, measurement=measurement)
    lab.campaign()
    bundles = {tuple(map(b["run"]["config"]["settings"].get, keys)): b for b in lab.bundles()}
    assert set(bundles) == set(cases)
    for case, bundle in bundles.items():
        runtime, [timed] = bundle["runtime"], bundle["samples"]["passes"]
        assert runtime["start_method"] == case[0]
        probed = [(each["worker_index"], each["decoder_threads"]) for each in runtime["workers"]]
        assert probed == [(0, 3), (1, 3)], case
        assert len({probe["pid"] for probe in (runtime["process"], *runtime["workers"])}) == 3
        assert sum(timed["turn_items"]) == 3 * timed["logical_repeats"] >= 2 * 4 * 8, case
    assert not lab.survivors()


def test_a_short_pass_is_lengthened_by_recorded_repeats(lab):
    lab.plan(measurement={"minimum_timed_seconds": 0.2, "timed_passes_per_run": 2})
    lab.campaign()
    [bundle] = lab.bundles()
    passes = bundle["samples"]["passes"]
    assert [sum(each["turn_nanoseconds"]) >= 0.2e9 for each in passes] == [True, True]
    assert all(sum(each["turn_items"]) == 4 * each["logical_repeats"] > 4 for each in passes)
    count = sum(sum(each["turn_items"]) for each in passes)
    seconds = sum(sum(each["turn_nanoseconds"]) for each in passes) / 1e9
    assert bundle["summary"]["images_per_second"] == pytest.approx(count / seconds)


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A finished campaign of adapters whose habits fail no run. Tests only read it."""
    lab, names = Lab(tmp_path_factory.mktemp("odd")), ("sleepy", "slow_start", "littering")
    lab.install(*names)
    lab.plan(names)
    lab.campaign(umask=0o002)
    return lab


def bundle_of(lab, decoder):
    [bundle] = (each for each in lab.bundles() if each["run"]["config"]["decoder"] == decoder)
    return bundle


def test_a_decoder_cannot_seem_faster_than_it_is(odd):
    assert bundle_of(odd, "sleepy")["summary"]["images_per_second"] < 100  # 10 ms an image


def test_a_slow_first_call_falls_in_validation_before_the_timer_starts(odd):
    phases = {phase["name"]: phase for phase in bundle_of(odd, "slow_start")["events"]["phases"]}
    validation = phases["validate"]
    assert validation["end_nanoseconds"] - validation["start_nanoseconds"] >= 1.5e9
    assert validation["end_nanoseconds"] < phases["timed"]["start_nanoseconds"]


def test_a_slow_first_call_in_a_loaders_worker_falls_in_validation_too(lab):
    lab.install("slow_start")
    lab.plan(["slow_start"], loader={"worker_profiles": [{"workers": 1}]})
    lab.campaign()
    [bundle] = lab.bundles()
    [validation] = (each for each in bundle["events"]["phases"] if each["name"] == "validate")
    assert validation["end_nanoseconds"] - validation["start_nanoseconds"] >= 1.5e9


def test_the_process_group_is_reaped_after_every_run(odd):
    wait_until(lambda: not odd.survivors(), 10)


def test_no_immutable_file_holds_an_absolute_path(odd):
    stored = [*odd.root.rglob("*.json"), *odd.path.glob("data/packages/**/*.json")]
    assert len(stored) > 10
    assert not [path for path in stored if '"/' in path.read_text()]


def test_files_follow_the_umask(odd):
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (odd.root, *odd.root.rglob("*"))}
    assert modes == {0o664, 0o775}


@pytest.mark.parametrize("schedule", ["sequential", "turns"])
def test_a_failed_run_is_named_leaves_no_bundle_and_the_others_go_on(lab, schedule):
    """In turns, the sound ones wait for as long as one hangs, and that is not their timeout."""
    causes = {
        "late_crash": "died of SIGSEGV",
        "late_hang": "timed out after 5 s",
        "late_error": "ValueError: not for me",
        "late_shortcut": "while timed",
        "drifting": "other pixels than in the support audit",
    }
    lab.install(*causes)
    top = {"measurement": {"schedule": schedule}, "execution": {"run_timeout_seconds": 5}}
    lab.plan(["pillow", *causes, "simplejpeg"], **top)
    output = lab.campaign("--attempts-root=logs", status=1)
    assert (output.json["complete"], output.counts) == (False, (2, 0, 5))
    assert sorted(failure["decoder"] for failure in output.json["failures"]) == sorted(causes)
    status = lab.cli("campaign", "status", lab.root).stdout
    for failure in output.json["failures"]:
        said = causes[failure["decoder"]]
        assert said in failure["cause"]
        assert failure["log"].startswith(str(lab.path / "logs"))
        assert said in status
    assert not lab.survivors()


def test_a_crash_in_a_loader_worker_fails_the_run(lab):
    lab.install("late_crash")
    lab.plan(["late_crash"], loader={"worker_profiles": [{"workers": 1}]})
    [failure] = lab.campaign(status=1).json["failures"]
    assert "DataLoader worker" in failure["cause"]
    assert "segmentation fault" in Path(failure["log"]).read_text().lower()
    assert not lab.survivors()


def test_a_failed_run_is_tried_again_and_both_attempts_stay(lab):
    lab.install("late_error")
    lab.plan(["pillow", "late_error"])
    lab.campaign(status=1)
    lab.variables["CURED"] = "yes"
    assert lab.campaign().counts == (1, 1, 0)
    tries = [a["status"] for a in lab.attempts() if "decode-memory, late_error" in a["subject"]]
    assert sorted(tries) == ["completed", "failed"]
    assert lab.cli("campaign", "status", lab.root, "--json").json["complete"]


def test_a_thread_count_that_does_not_read_back_fails_the_run(lab):
    lab.install("deaf")
    lab.plan({"deaf": {"threads": 2}})
    assert "asked for 2 threads, the library reports 7" in lab.campaign(status=1).stderr


def test_another_name_timeout_length_or_place_resumes(finished):
    before = finished.bundles()
    finished.root = shutil.move(finished.root, finished.path / "moved")
    top = {"experiment_name": "new", "execution": {"run_timeout_seconds": 99}, "repetitions": 3}
    finished.plan(["pillow", "simplejpeg"], measurement={"schedule": "turns"}, **top)
    output = finished.campaign()
    assert output.counts == (2, 4, 0)
    assert "from 2 to 3 blocks" in output.warnings["lengthened"]
    assert all(bundle in finished.bundles() for bundle in before)


def test_stopping_short_of_a_longer_campaign_is_said(finished):
    finished.plan(["pillow", "simplejpeg"], measurement={"schedule": "turns"})
    assert {"shortened", "one-block"} <= finished.campaign().warnings.keys()


def test_what_a_coordinator_killed_on_another_host_left_is_marked_and_swept(finished):
    path = next(finished.root.glob("attempts/*/*/attempt.json"))
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"status": "running", "host": "gone"})
    )
    for folder in (".", "campaigns", "support/sets", "plans", "theirs"):
        (finished.root / folder).mkdir(exist_ok=True)
        (finished.root / folder / f".{'a' * 32}.tmp").touch()
    finished.campaign()
    assert json.loads(path.read_text())["status"] == "interrupted"
    assert [each.parent.name for each in finished.root.rglob("*.tmp")] == ["theirs"]


def test_a_disk_that_takes_no_more_stops_at_once_and_resume_works_after_the_cure(finished):
    shutil.rmtree(finished.root / "runs")

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    error = finished.campaign(status=1, preexec_fn=fill).stderr
    assert "run.json: File too large" in error
    assert not finished.bundles()
    assert finished.campaign().counts == (4, 0, 0)


def test_an_output_that_cannot_be_written_stops_at_once(lab):
    lab.plan()
    lab.root = lab.path / "plan.yaml/artifacts"
    assert "plan.yaml: File exists" in lab.campaign(status=1).stderr


def test_a_second_campaign_on_one_root_is_refused_until_the_holder_ends(lab):
    lab.install("late_hang")
    lab.variables["HANG_FLAG"] = str(lab.path / "flag")
    lab.plan(["late_hang"])
    with lab.start(*lab.campaign_arguments()) as holder:
        try:
            wait_until((lab.path / "flag").exists)
            assert f"in use by process {holder.pid} on" in lab.campaign(status=1).stderr
        finally:
            holder.kill()
    lab.variables["CURED"] = "yes"
    assert lab.campaign().counts == (1, 0, 0)


def test_other_work_on_the_machine_is_detected_and_shown(lab):
    lab.plan(measurement={"minimum_timed_seconds": 1.5})
    with subprocess.Popen([sys.executable, "-c", "sum(range(10**11))"]) as load:
        try:
            assert "Other programs used" in lab.campaign().warnings["other-load"]
        finally:
            load.kill()


@pytest.mark.parametrize(
    ("protocol", "section"),
    [
        (
            "loader-supply",
            {"worker_profiles": [{"workers": 0}, {"workers": 1, "persistent_workers": False}]},
        ),
        (
            "simulated-step",
            {"step_ms": 1, "crop": 8, "ceiling": False, "worker_profiles": {"workers": 1}},
        ),
        ("storage-supply", {"layouts": "files", "crop": 8}),
    ],
)
def test_a_decoder_that_goes_wrong_while_it_is_timed_fails_the_run(lab, protocol, section):
    lab.install("tiring")
    matrix = {"decoders": ["tiring"], "protocols": {protocol: section}}
    lab.plan(matrix=matrix, repeats=10)  # past its 30th call
    failures = lab.campaign(status=1).json["failures"]
    assert failures
    assert all("after it was timed" in each["cause"] for each in failures)
    assert not lab.bundles()
