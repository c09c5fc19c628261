"""The module that is written gives the samples that were timed, and needs nothing of ours."""

import random
import subprocess
import sys

import pytest
import torch

from imread_benchmark.data import FileDataset
from tests import images
from tests.layouts import shelf
from tests.training import gym

RESIZED = {"resize": None, "crop_mode": "resized"}


def written(config, lr_name=None):
    return gym.exported(config, lr_name, {"png"} if lr_name else {"jpeg"})


def seeded(dataset, index):
    random.seed(index)
    torch.manual_seed(index)
    return dataset[index]


@pytest.mark.parametrize("section", [{}, RESIZED, {"resize": None}])
@pytest.mark.parametrize(
    "profile",
    [
        {"image_folder": True},
        {"decoder": "opencv", "workers": 1},
        {"decoder": "simplejpeg", "workers": 2, "loader": "threads", "reduced_decode": True},
        {"reduced_decode": True},
    ],
)
def test_its_samples_are_the_measured_ones(lab, section, profile):
    if section == {"resize": None}:
        profile = profile | {"reduced_decode": False}
    config = gym.config(lab, section=section, **profile)
    timed, module = gym.trial(lab, config).samples, written(config)
    loader = module["make_loader"](gym.folder(lab))
    for index in range(6):
        assert torch.equal(seeded(loader.dataset, index)[0], seeded(timed, index)[0])
    assert type(loader).__name__ == ("ThreadLoader" if "loader" in profile else "DataLoader")
    assert [tuple(batch.shape) for batch, _ in loader] == [(2, 3, 32, 32)] * len(loader)


@pytest.mark.parametrize("section", [{}, RESIZED])
@pytest.mark.parametrize(
    ("decoder", "fix"), [("pillow", "reduce+resize+fuse"), ("simplejpeg", "decode+buffers+fuse")]
)
def test_a_fixed_imagefolder_gives_the_measured_samples_and_says_how_they_differ(
    lab, section, decoder, fix
):
    config = gym.config(lab, "storage-supply", decoder, 1, section, image_folder=True, fix=fix)
    timed, loader = gym.trial(lab, config), written(config)["make_loader"](gym.folder(lab))
    timed.validate()
    for index in range(6):
        torch.manual_seed(index)
        [measured] = timed.samples.stack([index])
        assert torch.equal(seeded(loader.dataset, index)[0], measured)
    assert [(b.dtype, *b.shape) for b, _ in loader] == [(torch.uint8, 2, 3, 32, 32)] * 3
    plain = written(gym.config(lab, section=section, image_folder=True))["Images"](gym.folder(lab))
    errors = [
        float((seeded(plain, n)[0].float() - seeded(loader.dataset, n)[0]).square().mean())
        for n in range(6)
    ]
    assert timed.finish()["squared_errors"] == (pytest.approx(errors) if any(errors) else None)
    assert any(errors) == ("reduce" in fix)


@pytest.mark.parametrize(
    "profile", [{"workers": 2, "loader": "threads"}, {"image_folder": True, "fix": "resize"}]
)
def test_it_takes_a_sampler_and_a_transform(lab, profile):
    make_loader = written(gym.config(lab, **profile))["make_loader"]
    loader = make_loader(lab.folder(gym.LARGE), sampler=[5, 0, 4], transform=lambda x: x[:1] / 255)
    batches = [(batch.dtype, batch.shape[1], labels.tolist()) for batch, labels in loader]
    assert batches == [(torch.float32, 1, [1, 0]), (torch.float32, 1, [1])]


def test_it_labels_as_imagefolder_does_and_reads_what_its_decoder_refuses(lab):
    from torchvision.datasets import ImageFolder

    root = images.write_folder(lab.path / "in", gym.LARGE | {"c/deep/x.PNG": images.png()})
    expected = ImageFolder(root)
    images.write_folder(root, {"a/._0.jpg": b"", ".cache/1.jpg": b"", "a/notes.txt": b""})
    ours = written(gym.config(lab, decoder="simplejpeg"))["make_loader"](root).dataset
    assert ours.classes == expected.classes
    assert [ours[index][1] for index in range(len(ours))] == expected.targets


def test_its_pairs_are_the_measured_ones(lab):
    hr, lr = shelf.pairs(lab.path)
    section = {"resize": None, "paired": {"lr_workload": "lr", "scale": 4}}
    module = written(gym.config(lab, decoder="opencv", section=section), "{}x4")
    ours, timed = module["make_loader"](hr, lr).dataset, FileDataset(hr, lr, crop=32)
    assert len(ours) == len(timed) == 3
    for side in ("hr", "lr"):
        assert torch.equal(seeded(ours, 1)[side].permute(1, 2, 0), seeded(timed, 1)[side])


def test_it_names_an_image_that_it_cannot_cut(lab):
    root = images.write_folder(lab.path / "in", {"tiny.jpg": images.jpeg(size=(20, 40))})
    single = written(gym.config(lab, section={"resize": None}))["make_loader"](root)
    section = {"resize": None, "paired": {"lr_workload": "lr", "scale": 2}}
    pairs = written(gym.config(lab, section=section))["make_loader"](root, root)
    for loader in (single, pairs):
        with pytest.raises(ValueError, match=r"tiny\.jpg"):
            loader.dataset[0]


def test_it_follows_links_and_a_loop_of_them_ends(lab):
    folder = lab.folder({"a/1.jpg": b"", "b/2.jpg": b""})
    (folder / "a/up").symlink_to(folder)
    (folder / "c").symlink_to(folder / "b")
    names = written(gym.config(lab))["Images"](f"{folder}/").names
    assert names == ["a/1.jpg", "b/2.jpg", "c/2.jpg"]


def test_an_hr_image_without_its_lr_is_named_and_not_dropped(lab):
    hr, lr = shelf.pairs(lab.path)
    (lr / "0002x4.png").unlink()
    section = {"resize": None, "paired": {"lr_workload": "lr", "scale": 4}}
    with pytest.raises(ValueError, match=r"has no LR for 0002\.png"):
        written(gym.config(lab, section=section), "{}x4")["make_loader"](hr, lr)


@pytest.mark.parametrize("section", [{}, RESIZED])
def test_with_threads_the_same_seed_gives_the_same_batches_and_each_epoch_others(lab, section):
    module = written(gym.config(lab, section=section, workers=3, loader="threads"))
    root = lab.folder({f"{n % 2}/{n}.jpg": images.jpeg(0, (200 + 9 * n, 90)) for n in range(24)})

    def epochs(seed):
        torch.manual_seed(seed)
        loader = module["make_loader"](root)
        return [[batch.numpy().tobytes() for batch, _ in loader] for _ in range(2)]

    first = epochs(0)
    assert epochs(0) == epochs(0) == first != epochs(1)
    assert len({*first[0], *first[1]}) == 24


@pytest.mark.parametrize("formats", [None, {"jpeg"}, {"png"}])
@pytest.mark.parametrize(
    ("paired", "profile"),
    [
        (None, {"loader": "threads"}),
        ({"lr_workload": "lr", "scale": 4}, {"loader": "threads"}),
        (None, {"image_folder": True, "fix": "decode+buffers+reduce+resize+fuse"}),
    ],
)
def test_it_defines_every_name_that_it_uses_and_each_once(lab, formats, paired, profile):
    section = {"resize": None, "paired": paired, "step_ms": 1}
    config = gym.config(lab, "simulated-step", "opencv", 2, section, **profile)
    text = gym.exported(config, formats=formats)["__source__"]
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821,F811", "-"]
    found = subprocess.run(ruff, input=text, capture_output=True, text=True, check=False)
    assert found.returncode == 0, found.stdout
    assert ("tifffile" in text) == (formats is None)


@pytest.mark.parametrize("image_folder", [False, True])
def test_its_images_come_in_imagefolders_order(lab, image_folder):
    from torchvision.datasets import ImageFolder

    names = ("a/x.jpg", "a/x-1.jpg", "b/y (1).jpg", "b/y.jpg")
    root = lab.folder({name: images.jpeg(n, (32, 32)) for n, name in enumerate(names)})
    config = gym.config(lab, section={"resize": None}, image_folder=image_folder)
    ours, theirs = written(config)["Images"](root), ImageFolder(root)
    for index, (image, label) in enumerate(theirs):
        assert (ours[index][0].permute(1, 2, 0).numpy().tobytes(), ours[index][1]) == (
            image.tobytes(),
            label,
        )
