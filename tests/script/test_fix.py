"""A rewritten loader gives the script's own samples: the same draws, labels, shapes and types."""

import io
import pickle
import random

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset
from torchvision import transforms as v1
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from imread_benchmark.decoders.libturbojpeg import find_libturbojpeg
from imread_benchmark.script.fidelity import difference, seeded_sample
from imread_benchmark.script.fix.loader import digest_of, rewritten, rewritten_if_same
from tests import images

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def region():
    try:
        return {"region": find_libturbojpeg()}
    except ImportError:
        pytest.skip("libturbojpeg is not installed")


def photograph(seed, **options):
    small = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    Image.fromarray(small).resize((403, 301), Image.BICUBIC).convert(
        options.pop("mode", "RGB")
    ).save(data := io.BytesIO(), options.pop("format", "JPEG"), **options)
    return data.getvalue()


@pytest.fixture
def folder(lab):
    kinds = [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}]
    kinds += [{"mode": "L"}, {"mode": "CMYK"}, {"format": "PNG", "mode": "P"}]
    files = {f"{n % 2}/{n}.jpg": photograph(n, **kind) for n, kind in enumerate(kinds)}
    files["0/junk.jpg"] = files["0/0.jpg"].replace(b"\xff\xda", b"\0\0\xff\xda", 1)
    return lab.folder(files)


def imagenet(library, *middle, size=32):
    start = [library.RandomResizedCrop(size), library.RandomHorizontalFlip(), *middle]
    floats = (
        [v1.ToTensor()] if library is v1 else [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    )
    return library.Compose([*start, *floats, library.Normalize(MEAN, STD)])


def batches(loader):
    torch.manual_seed(0)
    random.seed(0)
    return [batch for _ in range(3) for batch in loader]


def levels(loader, changes):
    """The largest difference, and the worst PSNR, by plain arithmetic."""
    found = []
    for theirs, ours in zip(batches(loader), batches(rewritten(loader, changes)), strict=True):
        assert torch.equal(theirs[1], ours[1])
        assert (type(theirs[0]), theirs[0].dtype) == (type(ours[0]), ours[0].dtype)
        found += list((theirs[0] - ours[0]) * torch.tensor(STD).view(3, 1, 1) * 255)
    worst = max(float(one.square().mean()) for one in found)
    return max(float(one.abs().max()) for one in found), 10 * np.log10(255**2 / max(worst, 1e-9))


@pytest.mark.parametrize("library", [v1, v2])
@pytest.mark.parametrize("decoder", ["region", "simplejpeg", "fuse"])
def test_exact_changes_give_the_same_bits(folder, library, decoder):
    changes = {"fuse": True} | (region() if decoder == "region" else {decoder: True})
    loader = DataLoader(ImageFolder(folder, imagenet(library)), 3, shuffle=True)
    assert levels(loader, changes)[0] == 0


@pytest.mark.parametrize("library", [v1, v2])
def test_the_other_changes_stay_near(folder, library):
    plain = DataLoader(ImageFolder(folder, imagenet(library, size=100)), 3, shuffle=True)
    assert 0 < levels(plain, {"resize": True})[0] < 1.01
    assert 35 < levels(plain, {"reduce": True})[1] < 60
    jitter = library.ColorJitter(0.4, 0.4, 0.4, 0.1)
    jittered = DataLoader(ImageFolder(folder, imagenet(library, jitter)), 3, shuffle=True)
    assert levels(jittered, {"jitter": True})[1] > 45


def test_a_reduced_region_stays_near(folder):
    loader = DataLoader(ImageFolder(folder, imagenet(v1, size=100)), 3)
    assert 35 < levels(loader, region() | {"reduce": True})[1] < 60


def test_what_is_not_known_runs_as_it_is_in_workers_too_and_the_original_is_untouched(folder):
    class Mine(v1.RandomResizedCrop):
        def forward(self, image):
            return super().forward(image.rotate(random.random()))

    steps = [Mine(48), *imagenet(v1, v1.RandomGrayscale(0.5)).transforms]
    dataset = ImageFolder(folder, transform := v1.Compose(steps))
    loader = DataLoader(Subset(dataset, [5, 0, 3, 2]), 2, shuffle=True, num_workers=1)
    assert levels(loader, {"simplejpeg": True, "fuse": True, "allocator": True})[0] == 0
    assert (dataset.transform, loader.dataset.dataset) == (transform, dataset)


def test_a_damaged_file_raises_what_their_code_raises(lab):
    folder = lab.folder({"a/cut.jpg": images.jpeg(0, (300, 200))[:1500]})
    loader = DataLoader(ImageFolder(folder, imagenet(v1, size=300)))
    faster = pickle.loads(pickle.dumps(rewritten(loader, {"simplejpeg": True}).dataset))
    with pytest.raises(OSError, match="truncated"):
        faster[0]


def test_a_changed_pipeline_is_left_as_it_is(folder):
    before, after = (DataLoader(ImageFolder(folder, imagenet(v1, size=n))) for n in (32, 33))
    assert rewritten_if_same(before, digest_of(before), {"fuse": True}, 3).num_workers == 3
    with pytest.warns(UserWarning, match="not the pipeline that was profiled"):
        assert rewritten_if_same(after, digest_of(before), {"fuse": True}, 3) is after


def test_the_comparison_sees_other_pixels_other_labels_and_other_draws(folder):
    dataset, keys = ImageFolder(folder, imagenet(v1)), [0, 1, 2]
    theirs = [seeded_sample(dataset, key, key) for key in keys]

    def of(change):
        changed = type("Changed", (), {"__getitem__": lambda _, key: change(*dataset[key])})()
        return difference(theirs, changed, keys, dataset)

    two_levels = 2 / 255 / torch.tensor(STD).view(3, 1, 1)
    assert of(lambda x, y: (x, y)) == {"levels": 0, "psnr_db": None}
    expected = {"levels": 2, "psnr_db": 20 * np.log10(255 / 2)}
    assert of(lambda x, y: (x + two_levels, y)) == pytest.approx(expected, abs=0.01)
    assert of(lambda x, y: (x, y + 1)) is None
    assert of(lambda x, y: (x.double(), y)) is None
    assert of(lambda x, y: (random.random(), (x, y))[1]) is None
