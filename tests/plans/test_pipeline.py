"""A pipeline is its flat settings, parsed: IDs hash those, so they must come back exactly."""

import doctest
import json

import pytest

from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.plans.configuration import Configuration
from tests.lab import PROJECT

LOADER = {"workers": 2, "batch_size": 8, "prefetch_factor": 2, "persistent_workers": True}
CROP = {"crop": 64, "crop_mode": "patch", "cache": "cold"}
THREADS = {"workers": 2, "batch_size": 8, "prefetch_factor": 2, "loader": "threads"}
TILES = {"layout": "tiles-npy", "tile_size": 96, "tile_step": 48, "mmap": True, "disk": "/a, b"}


def test_every_released_configuration_comes_back_exactly():
    paths = (PROJECT / "tests/frozen").rglob("run.json")
    stored = [json.loads(path.read_text())["config"]["settings"] for path in paths]
    assert (stored := [settings for settings in stored if settings])
    assert [Pipeline.parse(settings).settings for settings in stored] == stored
    assert not any(Pipeline.parse(settings).unknown for settings in stored)


@pytest.mark.parametrize(
    ("settings", "name", "conditions", "baseline"),
    [
        (
            LOADER | {"delivery": "array", "crop": 32, "persistent_workers": False},
            "",
            ["2 workers", "batch 8", "array", "crop 32", "not persistent"],
            LOADER | {"delivery": "array", "crop": 32, "persistent_workers": False},
        ),
        (
            THREADS | CROP | TILES | {"allocator": "keep"},
            "tiles-npy 96/48 mmap + kept memory + threads",
            ["2 workers", "batch 8", "crop 64", "cold cache", "on /a, b"],
            LOADER | CROP | {"layout": "files", "disk": "/a, b"},
        ),
        (
            LOADER | CROP | TILES | {"step_microseconds": 2500},
            "tiles-npy 96/48 mmap",
            [
                "2 workers",
                "batch 8",
                "crop 64",
                "cold cache",
                "on /a, b",
                "simulated step of 2.5 ms",
            ],
            CROP
            | {
                "layout": "files",
                "workers": 0,
                "batch_size": 8,
                "step_microseconds": 2500,
                "ceiling": True,
            },
        ),
    ],
)
def test_a_pipeline_has_its_words_and_its_baseline(settings, name, conditions, baseline):
    pipeline = Pipeline.parse(settings)
    assert (pipeline.settings, pipeline.name, pipeline.conditions) == (settings, name, conditions)
    assert pipeline.baseline.settings == baseline


def test_a_later_releases_setting_is_kept_so_that_its_runs_get_no_baseline_of_ours():
    settings = LOADER | CROP | {"layout": "npy", "mmap": False, "blur": 3}
    assert Pipeline.parse(settings).settings == settings
    assert Pipeline.parse(settings).baseline.settings == LOADER | CROP | {
        "layout": "files",
        "blur": 3,
    }


def test_settings_of_another_protocol_are_refused():
    settings = LOADER | {"delivery": "array"}
    config = Configuration(
        protocol_id="train-step",
        method_version=1,
        decoder="pillow",
        threads=None,
        settings=settings,
    )
    with pytest.raises(ValueError, match="not those of train-step"):
        str(config)


def test_the_architectures_example_is_true():
    text = (PROJECT / "docs/architecture.md").read_text().replace("```", "\n")
    example = doctest.DocTestParser().get_doctest(text, {"Pipeline": Pipeline}, "", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 4)
