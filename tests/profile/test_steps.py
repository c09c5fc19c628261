"""The verdict, on a simulated DataLoader whose wait is known by arithmetic."""

import itertools
import random

import pytest

from imread_benchmark.profile.steps import RawStep, is_enough, needs_drain, steady_window

pytestmark = pytest.mark.fresh  # so that nothing shortens the watch


class Loader:
    """Each worker makes every nth batch, and is two batches ahead at most."""

    def __init__(self, workers, seconds):
        self.workers, self.seconds, self.now = workers, seconds, 0.0
        self._free, self._ready, self._asked = [0.0] * workers, [], itertools.count()
        for _ in range(2 * workers):
            self._ask()

    def _ask(self):
        worker = next(self._asked) % self.workers
        self._free[worker] = max(self._free[worker], self.now) + self.seconds()
        self._ready.append(self._free[worker])

    def wait(self):
        waited = max(self._ready.pop(0) - self.now, 0) if self.workers else self.seconds()
        self.now += waited
        if self.workers:
            self._ask()
        return waited


def watched(workers, load, work, batches=1):
    """The window at which `profile` stops, and the steps until then."""
    loader, steps, drains = Loader(workers, load), [], False
    decided = loader.wait()
    for number in range(450):
        loader.now += (seconds := work(number))
        while drains and not loader.wait():
            pass
        wait = sum(loader.wait() for _ in range(batches))
        steps.append(
            RawStep(work=seconds, wait=wait, batches=batches, after="drain" if drains else None)
        )
        drains = needs_drain(steps, workers)
        if loader.now > decided + 0.2 and not drains:
            decided = loader.now
            if is_enough(steps, workers):
                break
    return steady_window(steps, workers), steps


def share_of(window):
    return sum(s.wait for s in window.counted) / sum(s.wait + s.work for s in window.counted)


@pytest.mark.parametrize("workers", [0, 1, 2, 8, 16])
@pytest.mark.parametrize("step", [0.005, 0.1, 3.0])
@pytest.mark.parametrize("share", [0, 0.2, 0.5])
@pytest.mark.parametrize("compiles", [False, True])
def test_the_share_is_within_five_points(workers, step, share, compiles):
    noise = random.Random(0)
    load = step * (workers / (1 - share) if workers else share / (1 - share))
    load *= 1 if share else 0.5
    window, _ = watched(
        workers,
        lambda: load * noise.uniform(0.98, 1.02),
        lambda n: 10 * step + 5 if compiles and n in (0, 2) else step * noise.uniform(0.9, 1.1),
    )
    assert share_of(window) == pytest.approx(share, abs=0.05)


def test_batches_that_are_fetched_together_wait_for_nothing_if_the_workers_keep_up():
    window, steps = watched(8, lambda: 0.1, lambda _: 1.6, batches=4)
    assert (window.interval, len(steps) < 15) == ((0, 0), True)


def test_a_long_step_that_recurs_is_work_and_one_that_does_not_is_left_out():
    window, _ = watched(0, lambda: 0.05, lambda n: 0.45 if n % 8 == 7 else 0.05)
    assert (share_of(window), len(window.counted) % 8) == (pytest.approx(1 / 3), 0)
    window, _ = watched(0, lambda: 0.01, lambda n: 7.0 if n == 15 else 0.04)
    assert (share_of(window), window.edges[0] > 15) == (pytest.approx(0.2), True)


def test_short_epochs_count_whole_with_their_start():
    epoch = [RawStep(work=0.1, wait=0.3, after="restart"), *[RawStep(work=0.1, wait=0)] * 2]
    window = steady_window(epoch * 6, 2)
    assert (window.has_restarts, share_of(window)) == (True, pytest.approx(0.5))


def test_the_interval_holds_the_true_share_nine_times_in_ten_or_more():
    noise, held = random.Random(1), 0
    for _ in range(40):
        window, _ = watched(0, lambda: noise.expovariate(1 / 0.1), lambda _: 0.2)
        held += window.interval[0] < 1 / 3 < window.interval[1]
    assert held >= 36


def test_less_than_a_round_of_the_workers_tells_nothing():
    steps = [RawStep(work=9, wait=0)] * 16
    assert steady_window(steps, 16) is None
    assert (is_enough(steps[:12], 16), is_enough(steps, 16)) == (False, True)
