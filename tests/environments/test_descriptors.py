import json
import os
import shutil
from pathlib import Path

import pytest
import simplejpeg

from imread_benchmark.core.ids import make_id
from imread_benchmark.environments.environment import (
    EnvironmentDescriptor,
    EnvironmentFacts,
    capture_environment,
    recorded_variables,
)
from imread_benchmark.environments.platform import PlatformFacts, capture_platform
from imread_benchmark.speedups.system.cgroups import Cgroups
from tests import images

needs_two_cores = pytest.mark.skipif(
    not shutil.which("taskset") or len(os.sched_getaffinity(0)) < 2, reason="needs two cores"
)


def one_core():
    return ("taskset", "-c", str(min(os.sched_getaffinity(0))))


def cgroups(tmp_path, membership, mounts, files):
    lines = [f"1 1 0:1 {root} {tmp_path}/{at} rw - {kind}" for root, at, kind in mounts]
    content = files | {"proc/cgroup": membership, "proc/mountinfo": "\n".join(lines)}
    images.write_folder(tmp_path, {name: text.encode() for name, text in content.items()})
    return Cgroups(tmp_path / "proc")


def test_version_2_limits_are_the_tightest_on_the_way_up(tmp_path):
    files = {
        "v2/job/memory.max": "4000\n",
        "v2/job/cpu.max": "max 100000\n",
        "v2/job/step/memory.max": "max\n",
        "v2/job/step/cpu.max": "150000 100000\n",
        "v2/job/step/cpu.stat": "nr_throttled 3\nthrottled_usec 2500000\n",
    }
    found = cgroups(tmp_path, "0::/job/step", [("/", "v2", "cgroup2 cgroup2 rw")], files)
    assert (found.memory_limit(), found.cpu_quota(), found.throttled_seconds()) == (4000, 1.5, 2.5)


def test_version_1_limits_are_found_in_a_container(tmp_path):
    mounts = [
        ("/docker/x", "memory", "cgroup cgroup rw,memory"),
        ("/docker/x", "cpu", "cgroup cgroup rw,cpu,cpuacct"),
    ]
    files = {
        "memory/memory.limit_in_bytes": "9223372036854771712\n",
        "cpu/cpu.cfs_quota_us": "50000\n",
        "cpu/cpu.cfs_period_us": "100000\n",
    }
    found = cgroups(tmp_path, "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x", mounts, files)
    assert (found.memory_limit(), found.cpu_quota()) == (None, 0.5)


def test_a_quota_or_a_machine_type_makes_another_platform_and_a_location_does_not(monkeypatch):
    plain = capture_platform().platform_id
    assert capture_platform(location="mars").platform_id == plain
    assert capture_platform(machine_type="c4").platform_id != plain
    monkeypatch.setattr(Cgroups, "cpu_quota", lambda _: 0.37)
    assert capture_platform().platform_id != plain


def test_only_variables_that_change_speed_are_recorded_and_no_path():
    variables = {"AWS_SECRET": "x", "OMP_NUM_THREADS": "1", "LD_PRELOAD": "/home/me/libjemalloc.so"}
    assert recorded_variables(variables) == {"OMP_NUM_THREADS": "1", "LD_PRELOAD": "libjemalloc.so"}


def test_the_environment_lists_its_distributions_and_codecs_but_not_us():
    from PIL import Image, features

    descriptor = capture_environment().descriptor
    assert descriptor.distributions["pillow"] == Image.__version__
    assert descriptor.native_codecs["pillow"].endswith(features.version("libjpeg_turbo"))
    assert "imread-benchmark" not in descriptor.distributions


def test_workers_get_our_bytecode_cache_when_their_environment_has_none(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path / "empty"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    variables = capture_environment().interpreter.variables
    assert variables["PYTHONPYCACHEPREFIX"] == str(tmp_path / "imread-benchmark/bytecode")
    assert "PYTHONDONTWRITEBYTECODE" not in variables


def test_given_descriptors_are_accepted_where_they_were_captured(lab):
    lab.plan()
    environment = lab.campaign().json["environment_descriptor"]
    path = lab.root / "platform.json"
    captured = lab.cli("platform", "capture", "--output", path, "--machine-type=big").json
    flags = ("--platform-descriptor", path, "--environment-descriptor", environment)
    output = lab.campaign(*flags, "--runner-revision=abc")
    assert (output.counts, output.json["platform_id"]) == ((1, 0, 0), captured["platform_id"])
    assert "abc" in {bundle["run"]["runner"]["revision"] for bundle in lab.bundles()}


def test_a_descriptor_of_another_machine_is_refused(lab):
    lab.plan()
    content = capture_platform().model_dump() | {"cpu": "Z80"}
    content["platform_id"] = make_id("platform", PlatformFacts(**content).projection())
    (lab.path / "p.json").write_text(json.dumps(content))
    error = lab.campaign("--platform-descriptor=p.json", status=2).stderr
    assert "p.json: describes another machine: cpu is" in error


def test_an_upgraded_decoder_is_another_environment_and_its_old_descriptor_is_refused(lab):
    lab.install("picky")
    lab.plan(["picky"])
    before = lab.campaign().json["environment_descriptor"]
    metadata = lab.path / "site/misbehaving-1.0.dist-info/METADATA"
    metadata.write_text(metadata.read_text().replace("1.0", "1.1"))
    error = lab.campaign("--environment-descriptor", before, status=2).stderr
    assert "misbehaving is 1.1 here, not 1.0" in error
    assert lab.campaign().counts == (1, 0, 0)


@pytest.mark.fresh
@pytest.mark.parametrize("installed", ["simplejpeg*", "simplejpeg"], ids=["wheel", "folder"])
def test_a_rebuilt_library_is_another_environment(lab, installed, monkeypatch):
    for folder in Path(simplejpeg.__file__).parent.parent.glob(installed):
        shutil.copytree(folder, lab.path / "site" / folder.name)
    before = capture_environment().descriptor
    monkeypatch.setenv("PYTHONPATH", str(lab.path / "site"))
    assert capture_environment().descriptor == before  # the same build in another place
    library = next(lab.path.glob("site/simplejpeg/*.so"))
    library.write_bytes(library.read_bytes()[:-1] + b"x")  # unused, and the size stays
    after = capture_environment().descriptor
    assert after.distributions == before.distributions
    assert after.environment_id != before.environment_id


def test_a_descriptor_from_before_builds_were_told_apart_is_still_accepted(lab):
    facts = EnvironmentFacts(**dict(capture_environment().descriptor) | {"builds": None})
    environment_id = make_id("environment", facts.projection())
    EnvironmentDescriptor(**dict(facts), environment_id=environment_id).write(lab.path / "old")
    assert "builds" not in json.loads((lab.path / "old").read_text())
    assert capture_environment(descriptor=lab.path / "old").descriptor.builds


def test_an_edited_adapter_is_measured_again(lab):
    lab.install("picky")
    lab.plan(["picky", "pillow"])
    lab.campaign()
    with (lab.path / "site/misbehaving.py").open("a") as source:
        source.write("# edited\n")
    assert lab.campaign().counts == (1, 1, 0)


def test_a_function_is_measured_again_when_a_helper_in_its_package_changes(lab):
    helper = "import simplejpeg\ndef decode(data): return simplejpeg.decode_jpeg(data)\n"
    files = {"mine/io.py": b"from mine.helper import decode", "mine/helper.py": helper.encode()}
    lab.variables["PYTHONPATH"] = str(images.write_folder(lab.path / "site", files))
    lab.plan(["mine.io:decode"])
    assert lab.campaign().counts == (1, 0, 0)
    assert lab.campaign().counts == (0, 1, 0)
    (lab.path / "site/mine/helper.py").write_text(f"{helper}# edited")
    assert lab.campaign().counts == (1, 0, 0)


def test_an_allocator_setting_is_another_environment(finished):
    finished.variables["MALLOC_TRIM_THRESHOLD_"] = "99999999"
    assert finished.campaign().counts == (4, 0, 0)


@needs_two_cores
def test_another_affinity_is_another_platform(finished):
    assert finished.campaign(prefix=one_core()).counts == (4, 0, 0)
    assert len(finished.cli("campaign", "status", finished.root, "--json").json["campaigns"]) == 2
