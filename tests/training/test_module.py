"""The module that is written gives the samples that were timed, and needs nothing of ours."""

import ast
import random

import pytest
import torch

from imread_benchmark.data import FileDataset
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.workflows.train.module import module_text
from tests import images
from tests.layouts import shelf
from tests.training import gym

RESIZED = {"resize": None, "crop_mode": "resized"}


def written(config, lr_name=None):
    recipes = (load_adapter(name).decoder.recipe() for name in (config.decoder, "pillow"))
    text = module_text(config, *recipes, lr_name)
    assert "imread_benchmark" not in text
    assert len(text.splitlines()) < 150
    exec(compile(ast.parse(text), "pipeline.py", "exec"), names := {})
    return names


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
    timed, module = gym.trial(lab, config)._examples, written(config)
    loader = module["make_loader"](gym.folder(lab))
    for index in range(6):
        assert torch.equal(seeded(loader.dataset, index)[0], seeded(timed, index)[0])
    assert type(loader).__name__ == ("ThreadLoader" if "loader" in profile else "DataLoader")
    assert [tuple(batch.shape) for batch, _ in loader] == [(2, 3, 32, 32)] * len(loader)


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
    assert written(gym.config(lab))["find_images"](f"{folder}/") == [
        "a/1.jpg",
        "b/2.jpg",
        "c/2.jpg",
    ]
