import resource
from dataclasses import replace

import pytest

from imread_benchmark.core.child import ChildError
from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.campaign import PlannedRun
from imread_benchmark.jobs.file_sample import sample_files
from imread_benchmark.jobs.options import SampleOptions
from imread_benchmark.measure.grouping import turn_groups
from imread_benchmark.measure.preflight import Preflight
from imread_benchmark.measure.process import _explain
from imread_benchmark.pipeline.memory import WorkloadSize
from imread_benchmark.plans.reader import read_plan
from tests import images
from tests.worker import gym

GIB = 2**30
ROOMY = Resources(cpus=(0, 1), cpu_quota=None, memory=64 * GIB, shared_memory=GIB, open_files=4096)


def preflight(compressed=0, **resources):
    workload = WorkloadSize(compressed, (1000 * 1000,) * 100)
    return Preflight(replace(ROOMY, **resources), 0.5, workload, "fork", frozenset({"torch"}))


def loader_plan(lab, decoders=("pillow",), **profile):
    lab.plan(decoders, loader={"worker_profiles": [{"workers": 4} | profile]})
    return read_plan(lab.path / "plan.yaml")


@pytest.mark.parametrize(("method", "copies"), [("fork", 1), ("spawn", 5), ("forkserver", 5)])
def test_the_bytes_count_again_for_each_worker_where_they_are_copied(lab, method, copies):
    [config] = loader_plan(lab, multiprocessing_start_method=method).configurations
    assert (
        preflight(GIB).footprint(config).memory - preflight().footprint(config).memory
        == copies * GIB
    )


def test_batches_in_flight_are_held_against_shared_memory(lab):
    [config] = loader_plan(lab, delivery="tensor", batch_size=8, crop=100).configurations
    needed = (4 * 2 + 2) * 8 * 100 * 100 * 3
    assert preflight(shared_memory=needed).obstacle(config) is None
    assert "--shm-size" in str(preflight(shared_memory=needed - 1).obstacle(config))


def test_too_little_memory_is_refused_before_anything_runs(lab):
    lab.plan(execution={"maximum_memory_fraction": 1e-6})
    error = lab.campaign(status=2).stderr
    assert "plan.yaml: decode-memory, pillow: needs about" in error
    assert not lab.attempts()


def test_a_huge_image_that_does_not_fit_is_named(lab):
    files = images.plain() | {"huge.jpg": images.claiming(12000, 12000)}
    lab.plan(files=files, execution={"maximum_memory_fraction": 0.001})
    assert "huge.jpg (144 megapixels)" in lab.campaign(status=2).stderr


def test_a_low_limit_on_open_files_is_refused(lab):
    loader_plan(lab, delivery="tensor", batch_size=64)

    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    assert "raise `ulimit -n`" in lab.campaign(status=2, preexec_fn=lower).stderr


def test_a_plan_is_told_of_a_library_that_hangs_after_fork(lab):
    lab.install("fork_shy")
    profile = {"workers": 2, "multiprocessing_start_method": "fork"}
    lab.plan(["fork_shy"], loader={"worker_profiles": [profile]})
    assert "fork_shy hangs after fork" in lab.campaign(status=2).stderr
    assert not lab.attempts()


@pytest.mark.parametrize(("memory", "sizes"), [(64, [6]), (5.5, [3, 3]), (2, [1] * 6)])
def test_a_block_that_does_not_fit_goes_in_groups_of_one_setting(lab, memory, sizes):
    plan = loader_plan(lab, ("pillow", "opencv", "simplejpeg"), workers=[0, 1])
    block = [
        PlannedRun(run_key="0" * 64, support_set_id="0" * 64, **slot._asdict())
        for slot in plan.expand()
    ]
    groups = turn_groups(block, preflight(GIB), int(memory * GIB))
    assert [len(group) for group in groups] == sizes
    assert sizes == [6] or all(len({run.config.workers for run in g}) == 1 for g in groups)


def test_every_missing_decoder_is_named_before_any_audit(lab):
    lab.variables["IMREAD_BENCHMARK_LIBTURBOJPEG"] = "no-such-library.so"
    lab.plan(["pillow", "turbojpeg", "jpeg4py"])
    error = lab.campaign(status=1).stderr
    assert "turbojpeg cannot be imported" in error
    assert "jpeg4py cannot be imported" in error
    assert "conda-forge libjpeg-turbo" in error
    assert not lab.attempts()


def test_tensorflow_in_a_dataloader_is_refused_when_the_plan_is_read(lab):
    lab.plan(["tensorflow"], loader={"delivery": "array"})
    error = lab.cli("plan", "validate", "plan.yaml", status=2).stderr
    assert "tensorflow cannot be measured in loader-supply" in error


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (ChildError("DataLoader worker is killed by signal: Bus error"), "enlarge /dev/shm"),
        (ChildError("OSError: Too many open files"), "ulimit -n"),
        (ChildError("was killed", out_of_memory=True), "free some memory"),
    ],
)
def test_what_the_estimate_missed_is_explained(error, fix):
    assert fix in _explain(error, 5)


def test_a_sample_that_outgrows_the_memory_is_cut_and_says_so(lab):
    sampled = sample_files(SampleOptions(path=lab.folder()), lab.path / "out", memory_budget=1)
    assert len(sampled.workload.entries) == 1
    assert "sample-shrunk" in [warning.kind for warning in sampled.warnings()]


def test_runs_on_a_gpu_never_wait_for_a_turn_with_a_model_in_its_memory(lab):
    plan = gym.plan(lab, device="cuda", worker_profiles={"workers": [0, 1]})
    block = [
        PlannedRun(run_key="0" * 64, support_set_id="0" * 64, **slot._asdict())
        for slot in plan.expand()
    ]
    assert [len(group) for group in turn_groups(block, preflight(), 64 * GIB)] == [1, 1, 1]
