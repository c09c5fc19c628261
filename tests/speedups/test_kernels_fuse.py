# ruff: noqa: B023 (each lambda is called at once)
from random import Random

import numpy as np
import pytest
import torch
from torchvision import transforms, tv_tensors
from torchvision.transforms import functional as v1
from torchvision.transforms import v2

from tests.speedups.side_by_side import ODD_NUMBERS, any_size, is_taken, kernels_on, picture

MEAN, STD = [0.485, 0.456, 0.406], (0.229, 0.224, 0.225)


@pytest.fixture(autouse=True, params=["avx2", "portable"])
def _kernels(request):
    with kernels_on(["fuse"], request.param):
        yield


def pictures(least_pixels=1):
    random = Random(0)
    return [picture(random, "RGB", any_size(random, least_pixels, 70)) for _ in range(40)]


def layouts(tensor):
    """Of an interleaved tensor, each with whether it is dense in an order that has a kernel."""
    is_an_image = min(tensor.shape[1:]) > 1
    planar = tensor.contiguous()
    grey = planar[0, :, :, None].permute(2, 0, 1)
    dense = [tensor, planar, planar[1:2], grey, torch.cat([planar, planar])]
    others = [planar[None], planar[:, ::2], planar[:, :0], planar[0], planar[:1].expand(3, -1, -1)]
    return [(t, is_an_image) for t in dense] + [(t, False) for t in others]


def test_an_images_bytes_and_arrays():
    for image in pictures(128 * 128):
        assert is_taken(image.tobytes)
        for convert in (np.array, np.asarray, v1.pil_to_tensor, v2.functional.to_image):
            assert is_taken(lambda: convert(image))
    assert not is_taken(lambda: image.tobytes("raw", "BGR"))


def test_to_tensor_of_images_and_arrays():
    for image in pictures():
        for source in (image, image.convert("L"), np.array(image)):
            assert is_taken(lambda: v1.to_tensor(source)) == (min(image.size) > 1)
    array = np.array(image := picture(Random(0), "RGB", (30, 20)))
    others = [array[::2], array[..., ::-1], array[..., 0], array[:0], array.astype(np.float32)]
    for other in [*others, *map(image.convert, ["P", "1", "RGBA", "F"]), None, torch.zeros(3)]:
        assert not is_taken(lambda: v1.to_tensor(other))


def test_to_tensor_under_another_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        assert not is_taken(lambda: v1.to_tensor(picture(Random(0), "RGB", (30, 20))))
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("wrap", [torch.as_tensor, tv_tensors.Image])
def test_scaling_bytes_to_floats(wrap):
    for image in pictures():
        for tensor, is_dense in layouts(v1.pil_to_tensor(image)):
            is_covered = is_dense or (wrap(tensor).ndim > tensor.ndim and min(image.size) > 1)
            assert is_taken(lambda: v2.functional.to_dtype(wrap(tensor), scale=True)) == is_covered
    tensor = torch.arange(256, dtype=torch.uint8).view(1, 16, 16)
    assert is_taken(lambda: v1.convert_image_dtype(tensor, torch.float32))
    assert not is_taken(lambda: v2.functional.to_dtype(wrap(tensor), torch.float32))
    for dtype in (torch.float16, torch.float64, torch.uint8, torch.int32, None):
        assert not is_taken(lambda: v2.functional.to_dtype(wrap(tensor), dtype, scale=True))
        assert not is_taken(lambda: v1.convert_image_dtype(tensor, dtype))


@pytest.mark.parametrize("normalize", [v1.normalize, v2.functional.normalize])
def test_normalize_of_any_floats(normalize):
    random = Random(0)
    for image in pictures():
        # Any bits at all: NaN, infinities and denormals too.
        values = bytearray(random.randbytes(12 * image.width * image.height))
        whole = torch.frombuffer(values, dtype=torch.float32).view(image.height, image.width, 3)
        whole = random.choice([whole.permute(2, 0, 1), v1.pil_to_tensor(image) / 255])
        for tensor, is_covered in layouts(whole):
            count = random.choice([1, len(tensor)])
            mean, std = ([random.uniform(-3, 3) for _ in range(count)] for _ in range(2))
            mean = random.choice([list, tuple, torch.tensor])(mean)
            assert is_taken(lambda: normalize(tensor, mean, std)) == is_covered


@pytest.mark.parametrize("normalize", [v1.normalize, v2.functional.normalize])
def test_normalize_passes_on_what_it_does_not_know(normalize):
    tensor = torch.linspace(0, 1, 60).view(3, 4, 5)
    for odd in (*ODD_NUMBERS, 0, 1e-60):
        assert not is_taken(lambda: normalize(tensor, MEAN, [1, odd, 1]))
    for mean in (0.5, [0.5, 0.5], [], [[0.5]] * 3, np.array(MEAN), torch.zeros(3, 1, 1)):
        assert not is_taken(lambda: normalize(tensor, mean, STD))
    negated = torch._neg_view(tensor)
    for other in (tensor.double(), tensor.byte(), tensor.clone().requires_grad_(), negated):
        assert not is_taken(lambda: normalize(other, MEAN, STD))
    assert not is_taken(lambda: normalize(tensor.clone(), MEAN, STD, inplace=True))


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
@pytest.mark.filterwarnings("ignore:.*torch.jit.* is deprecated")
def test_transforms_can_still_be_scripted_and_traced():
    tensor = v1.pil_to_tensor(picture(Random(0), "RGB", (30, 20)))
    for library in (transforms, v2):
        steps = torch.nn.Sequential(
            library.ConvertImageDtype(torch.float32), library.Normalize(MEAN, STD)
        )
        assert is_taken(lambda: steps(tensor))
        torch.testing.assert_close(torch.jit.script(steps)(tensor), steps(tensor))
        assert not is_taken(lambda: torch.jit.trace(steps, tensor // 2, check_trace=False)(tensor))
