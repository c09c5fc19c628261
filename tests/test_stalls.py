import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from imread_benchmark.speedups import waits
from imread_benchmark.stalls import StallMeter


class Clock:
    now = 0.0

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(waits, "perf_counter", lambda: clock.now)
    return clock


def test_waits_are_set_against_work_and_time_between_loops_counts_for_neither(clock):
    class Loader(list):
        def __iter__(self):
            for wait in super().__iter__():
                clock.advance(wait)
                yield wait

    meter = StallMeter(Loader([3, 1]), synchronize=lambda: clock.advance(4))
    assert (len(meter), meter.mean_td, meter.stalled_share) == (2, 0, 0)
    for _ in range(2):
        for wait in meter:
            assert meter.td == wait
            clock.advance(2)
        clock.advance(1000)
    assert (meter.steps, meter.mean_td, meter.stalled_share) == (4, 2, 0.25)
    assert str(meter) == "td 2,000.00 ms, stalled 25.0% of 4 steps' time"
    for _ in meter:
        meter.reset()
        break
    assert (meter.steps, meter.waited_seconds, meter.busy_seconds) == (0, 0, 0)


def test_it_takes_a_generator_and_imports_no_library():
    code = (
        "import sys; from imread_benchmark.stalls import StallMeter;"
        "assert list(StallMeter(n for n in range(3))) == [0, 1, 2];"
        "assert not {'numpy', 'torch', 'pydantic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_wait_is_the_time_that_the_gpu_in_use_stands_idle(clock, monkeypatch):
    """The script has said `.to("cuda:1")`. A step queues 3 s of work, and does not wait."""
    gpu = SimpleNamespace(device=0, busy_until=0, recorded=set())

    class Event:
        def __init__(self, enable_timing):
            self.device, self.time = gpu.device, max(clock.now, gpu.busy_until)

        def record(self):
            gpu.recorded.add(self.device)

        def query(self):
            return clock.now >= self.time

        def elapsed_time(self, end):
            return 1000 * (end.time - self.time)

    cuda = SimpleNamespace(Event=Event, is_initialized=lambda: True, device_count=lambda: 2)
    cuda.current_device, cuda.is_current_stream_capturing = lambda: 0, lambda: False
    cuda.device = lambda number: mock.patch.object(gpu, "device", number)
    has_context = SimpleNamespace(_cuda_hasPrimaryContext=lambda number: number == 1)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, _C=has_context))
    meter = StallMeter(map(clock.advance, [0, 1, 7, 1]))
    for _ in meter:
        gpu.busy_until = max(clock.now, gpu.busy_until) + 3
    assert (meter.steps, gpu.recorded) == (2, {1})
    clock.advance(99)
    assert (meter.steps, meter.waited_seconds, meter.busy_seconds) == (4, 2, 12)
