import subprocess
import sys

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
