"""Plans and trials of pipelines, in this process where the command adds nothing."""

import numpy as np
import yaml

from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.worker.items import Item, checksum
from imread_benchmark.worker.pipeline_trial import PipelineTrial
from imread_benchmark.worker.under_test import DecoderUnderTest
from tests import images

LARGE = {f"{'ab'[n % 2]}/{n}.jpg": images.jpeg(n, (403, 300 + n)) for n in range(6)}


def plan(lab, protocol="train-step", decoders=("pillow",), repetitions=1, **section):
    items = [NewItem(name, None, data) for name, data in LARGE.items()]
    package = build_package("test", {"main": items, "lr": items}, lab.path / "data", {})
    content = {
        "repetitions": repetitions,
        "dataset": {"descriptor": str(package.path), "workload_id": "main"},
        "matrix": {"decoders": list(decoders), "protocols": {protocol: section}},
        "measurement": {"minimum_timed_seconds": 0.02, "warmup_passes": 0, "schedule": "turns"},
    }
    (lab.path / "plan.yaml").write_text(yaml.safe_dump(content))
    return read_plan(lab.path / "plan.yaml")


def config(lab, protocol="train-step", decoder="pillow", workers=0, section=(), **profile):
    own = {"crop": 32, "resize": 36, **dict(section)}
    own |= {"model": "tests.worker.models:tiny"} if protocol == "train-step" else {}
    profile = {"workers": workers, "batch_size": 2, **profile}
    return plan(lab, protocol, [decoder], worker_profiles=profile, **own).configurations[0]


def folder(lab):
    """As a derived layout has them."""
    files = {f"{n:06}-x.jpg": data for n, data in enumerate(LARGE.values())}
    return images.write_folder(lab.path / "layout/hr", files)


def trial(lab, config, **changes):
    root, under_test = folder(lab), DecoderUnderTest(load_adapter(config.decoder).target, None)
    decoded = [np.ascontiguousarray(under_test.open()(data)) for data in LARGE.values()]
    items = [Item(f"{n:06}-x", b"", *p.shape[:2], checksum(p)) for n, p in enumerate(decoded)]
    given = {"roots": [str(root)], "labels": [0, 1] * 3 if config.step else None}
    return PipelineTrial(
        under_test, items, 0, settings=config.settings | changes, folder=".", **given
    )


def turn(trial, count):
    """As the harness takes one."""
    trial.prepare(0, count)
    trial.begin_turn()
    trial.run()
    return trial.end_turn()
