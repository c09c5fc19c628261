"""Make a call with and without the kernels. It needs only pytest, Pillow and NumPy."""

import contextlib
import ctypes
import warnings

import numpy as np
import pytest
from PIL import Image

from imread_benchmark.speedups import interceptor, kernels, session
from imread_benchmark.speedups.compare import same
from imread_benchmark.speedups.speedup import TURNED_OFF, USED, Speedup, job

ODD_NUMBERS = (float("nan"), float("inf"), -float("inf"), 1e300, -1e300, 10**400, "1", None, 1j)


@contextlib.contextmanager
def kernels_on(names, path):
    """With no self-check, which would hand back the original's result."""
    use_avx2 = ctypes.c_int.in_dll(kernels.library(), "use_avx2")
    if path == "avx2" and not use_avx2.value:
        pytest.skip("this processor has no AVX2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(use_avx2, "value", int(path == "avx2"))
        patch.setattr(Speedup, "is_due", lambda *_: False)
        session.start(names)
        try:
            yield
        finally:
            session.start([])
            interceptor.uninstall()


def is_taken(call):
    """Asserts that the result, or the error, and the warnings are the original's."""
    expected = _outcome(call)
    job.counts.clear()
    with interceptor.loading():
        ours = _outcome(call)
    assert same(ours, expected)
    assert not [why for _, event, why in job.counts if event == TURNED_OFF]
    return any(event == USED for _, event, _ in job.counts)


def _outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "'mode' parameter")  # Pillow 11.3's, to old torchvisions
        try:
            result = call()
        except Exception as error:
            result = repr(error)
    is_rgb = isinstance(result, Image.Image) and result.mode == "RGB"
    padding = is_rgb and result.tobytes("raw", "RGBX")  # which Arrow shows too
    return result, padding, [str(warning.message) for warning in caught]


def picture(random, mode, size):
    """Noise, or black and white to make filters overshoot, or a few close levels to make ties."""
    count = size[0] * size[1] * Image.getmodebands(mode)
    values = np.frombuffer(random.randbytes(count), np.uint8)
    values = random.choice([values, values, values // 128 * 255, values % 3 + 100])
    image = Image.frombytes(mode, size, values.astype(np.uint8).tobytes())
    image.info["dpi"] = (72, 72)
    return image


def any_size(random, least_pixels, longest=300):
    """Often a single row or column, or a few."""
    short = random.choice([1, 2, random.randint(3, 17), *[random.randint(18, longest)] * 3])
    long = -(-least_pixels // short) + random.randint(0, longest)
    return random.choice([(short, long), (long, short)])
