import os

import pytest

from imread_benchmark.plans.reader import read_plan
from tests.publication.desk import Desk


@pytest.fixture
def desk(lab, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # invented bundles need not outlive a crash
    lab.plan(
        repetitions=3,
        matrix={
            "decoders": {"pillow": {}, "simplejpeg": {}, "opencv": {"threads": ["default", 1]}},
            "protocols": {
                "decode-memory": {},
                "loader-supply": {"worker_profiles": [{"workers": [0, 2, 8]}]},
            },
        },
    )
    return Desk(lab, read_plan(lab.path / "plan.yaml"))
