"""Pipelines and steps in a plan."""

import pytest

from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import module_digest
from imread_benchmark.plans.expansion import configurations, matrix_of
from imread_benchmark.plans.reader import read_plan
from tests.worker import gym

PROFILES = [
    {"workers": [0, 2], "image_folder": True},
    {"workers": [0, 1], "reduced_decode": True, "loader": "Threads", "allocator": "keep"},
    {"workers": 3, "decoder": "OpenCV"},
]
DECODERS = ["pillow", "opencv", "simplejpeg"]


def test_each_pipeline_meets_only_its_decoders_and_has_a_ceiling(lab):
    read = gym.plan(lab, decoders=DECODERS, resize=256, worker_profiles=PROFILES)
    names = {str(config).partition(", batch")[0] for config in read.configurations}
    assert {name.removeprefix("train-step, ") for name in names} == {
        "ceiling + kept memory, 0 workers",
        "ceiling, 0 workers",
        "pillow, ImageFolder, 0 workers",
        "pillow, ImageFolder, 2 workers",
        "pillow, files + reduced decode + kept memory, 0 workers",
        "pillow, files + reduced decode + kept memory + threads, 1 worker",
        "simplejpeg, files + reduced decode + kept memory, 0 workers",
        "simplejpeg, files + reduced decode + kept memory + threads, 1 worker",
        "opencv, files, 3 workers",
    }
    ceilings = {config.settings_key for config in read.configurations if config.is_ceiling}
    assert {config.baseline_key for config in read.configurations} == ceilings


@pytest.mark.parametrize(
    ("protocol", "own"),
    [
        ("train-step", {"model": "my.nets:Build", "device": "CUDA:1"}),
        ("simulated-step", {"step_ms": 12.5, "ceiling": False}),
        ("storage-supply", {}),
    ],
)
def test_a_plan_comes_back_from_its_configurations(lab, protocol, own):
    section = {"resize": 256, "layouts": ["files", "lmdb", "npy"], "worker_profiles": PROFILES}
    read = gym.plan(lab, protocol, DECODERS, **section | own)
    again = configurations(matrix_of(read.configurations))
    assert {each.choice for each in again} == {each.choice for each in read.configurations}


def test_a_pipeline_of_supply_is_held_against_a_plain_dataloader(lab):
    profiles = [{"workers": 2}, {"workers": 2, "loader": "threads", "reduced_decode": True}]
    read = gym.plan(lab, "storage-supply", layouts="files", resize=256, worker_profiles=profiles)
    plain, other = read.configurations
    assert other.baseline_key == plain.settings_key != other.settings_key


def test_the_users_model_is_in_the_configurations_id(lab, monkeypatch):
    monkeypatch.chdir(lab.path)
    found = set()
    for text in ("", "# changed"):
        (lab.path / "nets.py").write_text(text)
        module_digest.cache_clear()  # as in a new command
        found.add(gym.plan(lab, model="nets:build").configurations[0].config_id)
    assert len(found) == 2


@pytest.mark.parametrize(
    ("section", "profile", "message"),
    [
        ({"cache": "cold"}, {}, "only their first reads could be cold"),
        ({"model": "small-sr"}, {}, "learns from pairs"),
        ({"model": "nets.py:build"}, {}, "is not a model's name"),
        ({"model": "vgg11", "paired": {"lr_workload": "lr", "scale": 1}}, {}, "be a classifier"),
        ({"device": "gpu"}, {}, "write cpu, cuda or cuda:N"),
        ({"step_ms": 5}, {}, "unknown key 'step_ms'"),
        ({"resize": 200}, {}, "does not fit after resize"),
        ({}, {"pin_memory": True}, "pinned memory is for a GPU"),
        ({}, {"reduced_decode": True}, "would change what a patch shows"),
        ({"resize": 256}, {"reduced_decode": True}, "reduced_decode has no decoder"),
        ({"layouts": "npy"}, {"image_folder": True}, "read single image files"),
        ({}, {"image_folder": True}, "decodes with Pillow"),
        ({}, {"decoder": "opnecv"}, "did you mean 'opencv'"),
        ({}, {"loader": "thread"}, "did you mean 'threads'"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_its_line(lab, section, profile, message):
    with pytest.raises(InputError, match=rf"(?s)plan\.yaml:\d+: .*{message}"):
        gym.plan(lab, decoders=["opencv"], worker_profiles={"workers": 1, **profile}, **section)


def test_protocols_that_would_read_other_images_cannot_share_a_plan(lab):
    path = gym.plan(lab, paired={"lr_workload": "lr", "scale": 1}).path
    path.write_text(
        path.read_text().replace("  protocols:\n", "  protocols:\n    storage-supply:\n")
    )
    with pytest.raises(InputError, match="differ in `paired`"):
        read_plan(path)


def test_another_environments_model_is_never_held_against_our_ceiling(lab):
    with pytest.raises(InputError, match="pillow@old cannot be measured in train-step"):
        gym.plan(lab, decoders=["pillow", "pillow@old"])
