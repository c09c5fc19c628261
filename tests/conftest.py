import contextlib
import gc
import json
import os
import shutil
import sys

import pytest
from hypothesis import settings

from imread_benchmark.cli.app import app
from imread_benchmark.environments.resources import Resources
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.speedups.kernels.build import build
from tests import forked, warm
from tests.cloud.server import Cloud
from tests.lab import Lab
from tests.paper.desk import Desk

# Where PYTHONDONTWRITEBYTECODE is set, each of a thousand processes would compile us again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
build()  # as ./dev does, for a pytest that is run without it
gc.set_threshold(100_000)  # torch's objects would be scanned over and over
# Each OpenBLAS spins for a tenth of a second once it is loaded, on the other tests' core.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # xdist's workers share the servers
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(forked.servers())


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a timeout or a child."""
    return min(Resources.capture().cores + 1, 16)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patches:
        if item.get_closest_marker("hurried"):
            patches.setenv(warm.HURRIED, "1")
        if not item.get_closest_marker("fresh"):
            forked.install(patches.setattr)
        return (yield)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def cloud(monkeypatch, tmp_path):
    """Google's clients, here and in every child, talk to this server alone, with no credentials."""
    with Cloud(tmp_path / "vms") as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(autouse=True)
def _never_google(monkeypatch):
    """A test that forgets `cloud` meets a refusal of ours, not a search for credentials."""
    monkeypatch.setenv("IMREAD_BENCHMARK_GOOGLE_ENDPOINT", "unset://")


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("finished"))
    lab.plan(["pillow", "simplejpeg"], repetitions=2, measurement={"schedule": "turns"})
    lab.campaign()
    return lab


@pytest.fixture
def finished(_finished, tmp_path):
    """A copy of a campaign of two decoders and two blocks."""
    shutil.copytree(_finished.path, tmp_path, dirs_exist_ok=True)
    return Lab(tmp_path)


@pytest.fixture
def desk(lab):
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


@pytest.fixture
def convert(capsys, monkeypatch, tmp_path):
    """`dataset ...` in this process, which spares a start for each of many calls."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        app(["dataset", *map(str, arguments)], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return call
