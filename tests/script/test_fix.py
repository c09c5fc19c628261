"""A rewritten loader gives the script's own samples: the same draws, labels, shapes and types."""

import copy
import io
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    IterableDataset,
    RandomSampler,
    Subset,
    default_collate,
)
from torchvision import transforms as v1
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from imread_benchmark.decoders.libturbojpeg import has_regions
from imread_benchmark.pipeline.fix.catalogue import DECODING, functions_of
from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.compose import short_digest
from imread_benchmark.pipeline.fix.loader import digest_of, rewritten, rewritten_if_same
from imread_benchmark.script.fidelity import difference, seeded_sample
from imread_benchmark.script.rewrites import Rewrites
from tests import images

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def changes(names, **others):
    if "region" in names and not has_regions():
        pytest.skip("libturbojpeg is not installed")
    return Changes(**functions_of(names.split()), **others)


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


def levels(loader, names):
    """The largest difference, and the worst PSNR, by plain arithmetic."""
    found = []
    for theirs, ours in zip(
        batches(loader), batches(rewritten(loader, changes(names))), strict=True
    ):
        assert torch.equal(theirs[1], ours[1])
        assert (type(theirs[0]), theirs[0].dtype) == (type(ours[0]), ours[0].dtype)
        found += list((theirs[0] - ours[0]) * torch.tensor(STD).view(3, 1, 1) * 255)
    worst = max(float(one.square().mean()) for one in found)
    return max(float(one.abs().max()) for one in found), 10 * np.log10(255**2 / max(worst, 1e-9))


@pytest.mark.parametrize("library", [v1, v2])
@pytest.mark.parametrize("decoder", ["region", "simplejpeg", "fuse"])
def test_exact_changes_give_the_same_bits(folder, library, decoder):
    loader = DataLoader(ImageFolder(folder, imagenet(library)), 3, shuffle=True)
    assert levels(loader, f"fuse {decoder}")[0] == 0


@pytest.mark.parametrize("library", [v1, v2])
def test_the_other_changes_stay_near(folder, library):
    plain = DataLoader(ImageFolder(folder, imagenet(library, size=100)), 3, shuffle=True)
    assert 0 < levels(plain, "resize")[0] < 1.01
    assert 35 < levels(plain, "reduce")[1] < 60
    jitter = library.ColorJitter(0.4, 0.4, 0.4, 0.1)
    jittered = DataLoader(ImageFolder(folder, imagenet(library, jitter)), 3, shuffle=True)
    assert levels(jittered, "jitter")[1] > 38


def test_a_reduced_region_stays_near(folder):
    loader = DataLoader(ImageFolder(folder, imagenet(v1, size=100)), 3)
    assert 35 < levels(loader, "region reduce")[1] < 60


def test_what_is_not_known_runs_as_it_is_in_workers_too_and_the_original_is_untouched(folder):
    class Mine(v1.RandomResizedCrop):
        def forward(self, image):
            return super().forward(image.rotate(random.random()))

    steps = [Mine(48), *imagenet(v1, v1.RandomGrayscale(0.5)).transforms]
    dataset = ImageFolder(folder, transform := v1.Compose(steps))
    loader = DataLoader(Subset(dataset, [5, 0, 3, 2]), 2, shuffle=True, num_workers=1)
    assert levels(loader, "simplejpeg fuse allocator")[0] == 0
    assert (dataset.transform, loader.dataset.dataset) == (transform, dataset)


class OwnDataset:
    """As most people write one. It skips a file that Pillow cannot read."""

    def __init__(self, folder, transform):
        self.paths, self.augment = sorted(folder.glob("*/*")), transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        try:
            with Image.open(self.paths[index]) as file:
                image = file.convert("RGB")
        except OSError:
            return self[index + 1]
        return self.augment(image), index


@pytest.mark.parametrize("decoder", ["region", "simplejpeg"])
def test_a_damaged_file_meets_their_own_code_even_if_the_crop_lies_above_the_cut(lab, decoder):
    whole = images.jpeg(0, (300, 900))
    folder = lab.folder({"a/0.jpg": whole[:-400], "a/1.jpg": whole})
    steps = v1.Compose([v1.RandomResizedCrop(32, scale=(0.02, 0.05)), v1.ToTensor()])
    assert levels(DataLoader(OwnDataset(folder, steps), 2), decoder)[0] == 0
    faster = rewritten(DataLoader(ImageFolder(folder, steps)), changes(decoder)).dataset
    with pytest.raises(OSError, match="truncated"):
        pickle.loads(pickle.dumps(faster))[0]


@pytest.mark.parametrize("library", [v1, v2])
def test_a_resize_and_the_steps_within_others_are_changed_too(folder, library):
    bilinear = v1.InterpolationMode.BILINEAR
    inner = [library.ColorJitter(0.4, 0.4, 0.4), library.RandomRotation(30, bilinear, fill=99)]
    steps = [library.Resize(120), library.RandomCrop(100), library.RandomApply(inner, 0.9)]
    compose = library.Compose([*steps, *imagenet(library).transforms[1:]])
    loader = DataLoader(OwnDataset(folder, compose), 4)
    assert levels(loader, "simplejpeg fuse")[0] == 0
    for name in ("resize", "reduce", "jitter", "affine"):
        assert 35 < levels(loader, name)[1] < 100, name


class Stream(IterableDataset):
    def __init__(self, dataset):
        self.samples = dataset

    def __iter__(self):
        return (self.samples[index] for index in range(len(self.samples)))


def test_what_suits_a_dataset_is_what_its_samples_pass_through(folder):
    def suitable(dataset, keys=(0, 1, 2, 3)):
        return {
            "decoder" if name in DECODING else name
            for name in Rewrites(dataset, list(keys)).suitable()
        }

    small, large = (OwnDataset(folder, imagenet(v1, size=size)) for size in (32, 300))
    assert suitable(ConcatDataset([small, small])) == {"decoder", "reduce", "resize", "fuse"}
    assert suitable(large) == {"decoder", "resize", "fuse"}
    assert suitable(Stream(small), [None] * 4) == {"resize", "fuse"}
    assert suitable(OwnDataset(folder, np.array)) == set()
    generator = np.random.default_rng()  # no seed repeats its samples, so its decoding stays
    assert suitable(OwnDataset(folder, lambda x: (small.augment(x), generator.random()))) == {
        "resize",
        "fuse",
    }


def test_a_stream_keeps_its_samples(folder):
    loader = DataLoader(Stream(OwnDataset(folder, imagenet(v1))), 3, num_workers=1)
    assert levels(loader, "fuse buffers")[0] == 0
    assert 0 < levels(loader, "resize")[0] < 1.01


def test_a_compose_that_was_not_profiled_runs_as_it_is(folder):
    fix = changes("resize", composes=[short_digest(imagenet(v1, size=33))])
    loader = DataLoader(OwnDataset(folder, imagenet(v1)), 8)
    with pytest.warns(UserWarning, match="not the pipeline that was profiled"):
        assert torch.equal(batches(rewritten(loader, fix))[0][0], batches(loader)[0][0])


@pytest.mark.parametrize("library", [v1, v2])
def test_a_models_losses_are_the_same_under_exact_changes_and_close_under_the_others(
    folder, library
):
    dataset = ImageFolder(folder, imagenet(library, size=112))
    loader = DataLoader(dataset, 2, sampler=RandomSampler(dataset, num_samples=100), num_workers=2)

    def losses(loader):
        torch.manual_seed(0)
        model, found = torch.nn.Linear(3 * 112 * 112, 2), []
        optimiser = torch.optim.SGD(model.parameters(), 1e-5)
        for inputs, labels in loader:
            assert type(inputs) is torch.Tensor
            found.append(torch.nn.functional.cross_entropy(model(inputs.flatten(1)), labels))
            optimiser.zero_grad()
            found[-1].backward()
            optimiser.step()
        return torch.stack(found).tolist()

    theirs, exact = losses(loader), "allocator buffers simplejpeg fuse"
    assert (len(theirs), losses(rewritten(loader, changes(exact)))) == (50, theirs)
    others = losses(rewritten(loader, changes(f"{exact} resize reduce")))
    assert theirs != others == pytest.approx(theirs, abs=0.03)


def stack_apart(samples):
    return {"x": torch.cat([x[None] for x, _ in samples]), "y": [y for _, y in samples]}


@pytest.mark.parametrize("collate", [default_collate, stack_apart])
def test_shared_memory_is_used_again_but_never_under_a_view_that_is_kept(collate):
    samples = [(torch.full((3, 128, 128), float(n)), n) for n in range(61)]
    loader = DataLoader(samples, 2, num_workers=1, collate_fn=collate)
    kept, files = {}, set()
    for step, batch in enumerate(rewritten(loader, changes("buffers"))):
        inputs, labels = batch.values() if isinstance(batch, dict) else batch
        assert inputs.flatten(1).mean(1).tolist() == list(labels)
        start = f"{inputs.data_ptr():x}-"
        files |= {
            x.split()[4]
            for x in Path("/proc/self/maps").read_text().splitlines()
            if x.startswith(start)
        }
        if step % 10 == 0:
            kept[2 * step] = inputs[0, 1]
    assert 4 < len(files) < 16  # of 31 batches
    assert {label: set(view.flatten().tolist()) for label, view in kept.items()} == {
        n: {n} for n in (0, 20, 40, 60)
    }


def test_a_dataset_that_catches_a_damaged_file_after_its_transform_keeps_its_draws(lab):
    class Catching(OwnDataset):
        def __getitem__(self, index):
            try:
                image = Image.open(self.paths[index]).convert("RGB")
                if index == 2:
                    image.thumbnail((90, 90))
                return self.augment(image), index
            except OSError:
                return self[index + 1]

    whole = images.jpeg(0, (400, 900))
    folder = lab.folder({"a/0.jpg": whole[:-400], "a/1.jpg": whole, "a/2.jpg": whole})
    assert levels(DataLoader(Catching(folder, imagenet(v1)), 3), "simplejpeg")[0] == 0


class Mixup:
    is_on = True

    def __call__(self, samples):
        return default_collate(samples)[0], self.is_on


def test_what_a_script_sets_between_epochs_still_counts(folder):
    loader = DataLoader(ImageFolder(folder, imagenet(v1)), 8, collate_fn=Mixup())
    faster = copy.deepcopy(rewritten(loader, changes("buffers fuse")))
    assert isinstance(faster.collate_fn, Mixup)
    faster.dataset.transform, faster.collate_fn.is_on = imagenet(v1, size=20), False
    assert [(batch.shape[-1], is_on) for batch, is_on in faster] == [(20, False)]


def test_a_changed_pipeline_is_left_as_it_is(folder):
    before, after = (DataLoader(ImageFolder(folder, imagenet(v1, size=n))) for n in (32, 33))
    assert rewritten_if_same(before, digest_of(before), changes("fuse"), {0: 3}).num_workers == 3
    with pytest.warns(UserWarning, match="not the pipeline that was profiled"):
        assert rewritten_if_same(after, digest_of(before), changes("fuse"), {0: 3}) is after


def test_the_comparison_sees_other_pixels_other_labels_and_other_draws(folder):
    dataset, keys = ImageFolder(folder, imagenet(v1)), [0, 1, 2]
    theirs = [seeded_sample(dataset, key, key) for key in keys]

    def of(change):
        changed = type("Changed", (), {"__getitem__": lambda _, key: change(*dataset[key])})()
        return difference(theirs, changed, keys, [dataset.transform])

    two_levels = 2 / 255 / torch.tensor(STD).view(3, 1, 1)
    assert of(lambda x, y: (x, y)) == {"levels": 0, "psnr_db": None}
    expected = {"levels": 2, "psnr_db": 20 * np.log10(255 / 2)}
    assert of(lambda x, y: (x + two_levels, y)) == pytest.approx(expected, abs=0.01)
    assert of(lambda x, y: (x, y + 1)) is None
    assert of(lambda x, y: (x.double(), y)) is None
    assert of(lambda x, y: (random.random(), (x, y))[1]) is None
