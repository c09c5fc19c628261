"""What is concluded and advised from given measurements."""

import shlex
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.diagnostics import disturbed_steps
from imread_benchmark.evidence.documents import Disturbance
from imread_benchmark.profile import wait_report
from imread_benchmark.profile.copies import make_tiles
from imread_benchmark.profile.diagnosis import diagnosed
from imread_benchmark.profile.gain import affordable_blocks
from imread_benchmark.profile.options import Options
from imread_benchmark.profile.steps import RawStep, steady_window
from imread_benchmark.profile.stopped import Files
from imread_benchmark.profile.workers import counts_to_try

OPTIONS = Options(command=["python"], output=None)
GIB = 2**30


def profile(work=0.1, wait=0.1, workers=2, seconds=0.01, waits=False, steps=None, **facts):
    cost = {"stage": "reading", "line": "", "function": "", "is_waiting": waits, "seconds": seconds}
    loader = {"dataset": "Images", "batch_size": 40, "workers": workers, "trains": True}
    examined = {"loader": 1, "loaders": [loader], "ranks": 1, "sample_count": 9, "costs": [cost]}
    examined |= {"faults": [], "is_searchable": True, "pid": 1, "batch_size": 40, "cores": 2}
    steps = steps or [RawStep(work=work, wait=wait)] * 40
    return diagnosed(examined | facts, steps, steady_window(steps, workers), None, OPTIONS)


def machine(cores, shared_memory=64 * GIB, memory=256 * GIB):
    return Resources(tuple(range(cores)), None, memory, shared_memory, 1024)


@pytest.mark.parametrize(
    ("facts", "resources", "counts"),
    [
        # A worker loads 100 samples a second, and the step takes 400.
        ({}, machine(64), [5, 8]),
        ({}, machine(4), [4]),
        ({}, machine(2), []),
        ({"ranks": 8}, machine(32), [4]),
        ({"batch_bytes": GIB // 4}, machine(64, shared_memory=3 * GIB), [4]),
        ({"copied_bytes": 3 * GIB}, machine(64, memory=16 * GIB), [3]),
        ({"work": 0.01, "pin_seconds": 0.1}, machine(64), [5, 8]),
    ],
)
def test_the_fewest_workers_that_would_feed_the_step_are_tried(facts, resources, counts):
    assert counts_to_try(profile(**facts), 200, 0.01, resources) == counts


def test_workers_that_wait_for_a_disk_may_outnumber_the_cores():
    waiting = profile(waits=True)
    assert counts_to_try(waiting, 200, 0.001, machine(2)) == [5, 8]
    assert wait_report.sample_text(waiting).endswith("100% of that is spent waiting for the disk")


def test_each_epochs_start_is_a_wait_though_no_step_has_shown_it():
    found = profile(wait=0, restart_seconds=9.8, epoch_batches=100)
    assert (found.wait.share, *found.wait.interval) == pytest.approx([0.5] * 3)
    [(kind, message, _)] = found.faults
    assert (kind, "49% of its time" in message) == ("workers-restart", True)
    assert profile(wait=0, restart_seconds=0.5, epoch_batches=100).faults == []


def test_pinning_that_is_slower_than_the_step_is_a_fault():
    assert profile(pin_seconds=0.15).has_fault("slow-pinning")
    assert not profile(pin_seconds=0.05).has_fault("slow-pinning")


def test_a_verdict_that_the_steps_do_not_support_is_not_given():
    steps = [RawStep(work=0.1, wait=0.2 * (n == 5)) for n in range(14)]
    assert "cannot be told" in wait_report.wait_verdict(profile(steps=steps, workers=0)).headline
    few = profile(steps=steps, workers=16)
    assert (few.wait, "14 steps did not" in wait_report.wait_verdict(few).sentences[0]) == (
        None,
        True,
    )


def test_a_sample_of_over_a_second_is_printed_plainly_and_its_fix_is_not_measured():
    slow = profile(seconds=1.44)
    assert wait_report.sample_text(slow) == "A sample takes 1,440 ms of CPU work"
    assert [affordable_blocks(one, OPTIONS) for one in (profile(), slow)] == [4, 0]


@pytest.mark.parametrize(("other", "kinds"), [(0.2, []), (3, ["other-load"])])
def test_a_busy_machine_is_named(other, kinds):
    quiet = {"steal_seconds": 0, "throttled_seconds": 0, "swapped_bytes": 0}
    seen = Disturbance(seconds=3, other_cpu_seconds=other, **quiet)
    assert [warning.kind for warning in disturbed_steps(seen)] == kinds


def test_the_command_for_tiles_runs_as_printed_and_gives_the_tiles_that_were_timed(
    tmp_path, convert
):
    samples, timed = [], {}
    for number in (0, 0, 1):
        paths = tmp_path / f"my hr/{number}.png", tmp_path / f"lr/{number}x4.png"
        for path, side in zip(paths, (960, 240), strict=True):
            path.parent.mkdir(exist_ok=True)
            Image.linear_gradient("L").resize((side, side)).convert("RGB").save(path)
        samples.append(list(map(str, paths[::-1])))
    script = SimpleNamespace(
        files=lambda: Files(samples=samples, root=None), use_copies=timed.update
    )
    assert make_tiles(script, 300, tmp_path) is None
    convert(*shlex.split(shlex.join(make_tiles(script, 128, tmp_path).command))[2:])
    for side, path in zip(("lr", "my hr"), samples[0], strict=True):
        first = min((tmp_path / f"{side}-tiles").glob("*.png"))
        assert np.array_equal(Image.open(first), Image.open(timed[path]))
