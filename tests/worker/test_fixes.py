"""A plan's `fix`: speed-ups of ImageFolder, by their names."""

import pytest

from imread_benchmark.core.errors import InputError
from tests.worker import gym


def plan(lab, *fixes, **profile):
    profiles = [{"batch_size": 2, "image_folder": True, "fix": fix, **profile} for fix in fixes]
    gym.plan(lab, "storage-supply", layouts="files", resize=36, crop=32, worker_profiles=profiles)


def test_only_a_reduced_decode_changes_the_pixels_and_it_says_how_far(lab):
    plan(lab, "region+buffers+resample+fuse+allocator", "reduce", workers=1)
    assert lab.campaign().counts == (2, 0, 0)
    runs = {b["run"]["config"]["settings"]["fix"]: b["runtime"] for b in lab.bundles()}
    errors = runs.pop("reduce")["squared_errors"]
    assert 0 < min(errors) <= max(errors) < 100
    assert [run["squared_errors"] for run in runs.values()] == [None]


@pytest.mark.parametrize(
    ("fix", "step"), [("resize", "write resample"), ("decode", "write region")]
)
def test_a_change_that_no_longer_exists_is_refused_with_its_upgrade_step(lab, fix, step):
    plan(lab, f"{fix}+fuse", workers=0)
    assert step in lab.campaign(status=2).stderr
    assert step in lab.cli("plan", "validate", "plan.yaml").stderr


def test_the_cache_is_no_fix_since_a_run_would_always_hit_it(lab):
    with pytest.raises(InputError, match="unknown change 'cache'"):
        plan(lab, "cache", workers=0)
