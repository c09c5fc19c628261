"""`check_timed_pixels`: every timed image is checked, while the clock stands."""

import sys
import time

import pytest

from imread_benchmark.worker import decode_trial
from imread_benchmark.worker.harness import Harness
from imread_benchmark.worker.items import Item, checksum
from tests import images
from tests.plugin.misbehaving import honest

CHECKED = {"schedule": "turns", "check_timed_pixels": True}


@pytest.mark.parametrize("adapter", ["tiring", "blinking", "drifting", "late_shortcut"])
@pytest.mark.parametrize("measurement", [CHECKED, {"schedule": "frozen"}])
def test_a_single_wrong_image_fails_the_run(lab, adapter, measurement):
    lab.install(adapter)
    lab.plan(["pillow", adapter], measurement=measurement, repeats=50)
    [failure] = lab.campaign(status=1).json["failures"]
    assert (failure["decoder"], "other pixels" in failure["cause"]) == (adapter, True)
    [bundle] = lab.bundles()
    assert bundle["run"]["config"]["method_version"] == 2


def test_neither_the_check_nor_a_late_import_is_on_the_clock(monkeypatch):
    """On a clock that only this test moves."""
    now, data = [0], images.jpeg(0)
    pixels = honest(data)

    def decode(_data):
        now[0] += 1
        if "late" not in sys.modules:
            monkeypatch.setitem(sys.modules, "late", sys)
            now[0] += 1000
        return pixels

    monkeypatch.setattr(time, "perf_counter_ns", lambda: now[0])
    monkeypatch.setattr(decode_trial, "verify", lambda *_: now.__setitem__(0, now[0] + 100))
    items = [Item("a", data, *pixels.shape[:2], checksum(pixels))]
    under_test = type("DecoderUnderTest", (), {"open": staticmethod(lambda: decode)})
    harness = Harness()
    harness._trial = decode_trial.CheckedDecodeTrial(under_test, items, 0, warm_up=[])
    assert harness.turn(0, 5, 0, None)["nanoseconds"] == 5
