"""A speed-up that is wrong, fails or meets what it does not know leaves the script as it was."""

import multiprocessing
import pickle
import signal
import sys
import threading

import cv2
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.io import decode_image

from imread_benchmark.speedups import interceptor
from imread_benchmark.speedups.calls import region
from imread_benchmark.speedups.interceptor import loading
from imread_benchmark.speedups.speedup import Call, PassOn, Speedup
from tests.images import encode
from tests.speedups.outcomes import count, noisy, opened


@pytest.fixture
def double(start, tmp_path, monkeypatch):
    """Makes a library, and speeds it up with the given function before it is imported."""
    (tmp_path / "doubling.py").write_text("def double(x, sign=1):\n    return sign * 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)

    def sped_up(faster):
        interceptor.uninstall()
        speedup = Speedup("double", "doubling", [Call("doubling", "double", faster)])
        monkeypatch.setitem(interceptor.speedups(), "double", speedup)
        start("double", checks=True)
        from doubling import double

        return double

    yield sped_up
    sys.modules.pop("doubling")


def test_it_acts_only_in_the_thread_that_loads_and_only_then(double):
    calls = []
    function = double(lambda x: calls.append(x) or 2 * x)
    function(10)
    with loading():
        (other := threading.Thread(target=function, args=[11])).start()
        other.join()
        assert function(12) == 24
    assert calls == [12]


def test_the_first_uses_are_checked_and_then_ever_fewer(double):
    function = double(lambda x: 2 * x)
    with loading():
        assert [function(99) for _ in range(2048)] == [198] * 2048
    assert count("double", "checked") == len([1, 2, 3, 4, 8, 16, 32, 64, 128, 256]) + 2048 // 512


def test_a_difference_gives_the_originals_result_and_turns_it_off(double, capfd):
    function = double(lambda x: 2 * x + (x >= 104))
    with loading():
        results = [function(x) - 2 * x for x in range(100, 112)]
    assert results == [0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0]
    assert "turned off for doubling: a result differed" in (said := capfd.readouterr().err)
    assert "earlier samples may have" in said


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_that_start_together_never_get_an_unchecked_result(double, monkeypatch):
    together, compare = multiprocessing.Barrier(6), interceptor.same

    def same_once_all_have_a_result(ours, original):
        together.wait(20)
        return compare(ours, original)

    function = double(lambda x: 0)
    monkeypatch.setattr(interceptor, "same", same_once_all_have_a_result)
    assert list(DataLoader([9] * 6, None, num_workers=6, collate_fn=function)) == [18] * 6


def test_an_error_of_the_originals_is_raised_even_if_ours_has_a_result(double):
    function = double(lambda x: 0)
    with loading(), pytest.raises(TypeError, match="NoneType"):
        function(None)
    assert count("double", "turned off") == 1


def test_no_exception_of_ours_reaches_the_script(double, capfd):
    function = double(lambda x: 1 / 0)
    with loading():
        assert [function(3), function(4)] == [6, 8]
    assert capfd.readouterr().err.count("ZeroDivisionError") == 1


def test_what_it_does_not_know_is_passed_on_and_it_stays_on(double):
    def faster(x):
        if x == 0:
            raise PassOn("zero")
        return 2 * x

    function = double(faster)
    with loading():
        assert [function(3, sign=-1), function(0), function(4)] == [-6, 0, 8]
    assert (count("double", "passed over"), count("double")) == (2, 1)


def test_an_exception_of_the_scripts_signal_handler_is_not_caught(double):
    def time_out(*_):
        raise TimeoutError

    function = double(lambda x: signal.raise_signal(signal.SIGUSR2))
    before = signal.signal(signal.SIGUSR2, time_out)
    try:
        with loading(), pytest.raises(TimeoutError):
            function(3)
    finally:
        signal.signal(signal.SIGUSR2, before)


def test_a_wrong_decode_is_found_and_the_script_gets_pillows_pixels(start, monkeypatch):
    monkeypatch.setattr(region.Jpeg, "decode", lambda _, box: Image.new("RGB", box[2:]))
    start("region", checks=True)
    data = encode(noisy())
    expected = opened(data).crop((0, 0, 99, 99)).tobytes()
    with loading():
        assert {opened(data).crop((0, 0, 99, 99)).tobytes() for _ in range(12)} == {expected}
    assert count("region", "turned off") == 1


def test_a_replaced_function_is_still_pickled_held_by_a_class_and_scripted(start, tmp_path):
    original = cv2.imread
    start("cache")
    assert cv2.imread is not original
    assert hasattr(decode_image, "__wrapped__"), "an earlier import is reached too"
    for function in (cv2.imread, decode_image):
        assert pickle.loads(pickle.dumps(function)) is function
    (path := tmp_path / "a.jpg").write_bytes(encode(noisy()))
    assert type("Reader", (), {"read": cv2.imread})().read(str(path)).shape == (240, 320, 3)
    data = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8)
    assert torch.jit.script(decode_image)(data).shape == (3, 240, 320)
    interceptor.uninstall()
    assert cv2.imread is original
