"""A real Dask cluster on the loopback interface, whose nodes share only a bucket."""

import json
import re
from collections import Counter
from contextlib import ExitStack
from itertools import combinations, pairwise

import pytest
import yaml

from imread_benchmark.evidence.cells import campaign_rows
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.fleet.cluster.serve import is_exposed
from tests.lab import Lab, wait_until

STORE, DATA = "gs://bucket/results", "gs://bucket/data"


class Cluster:
    def __init__(self, lab, stack):
        self.lab, self.stack = lab, stack
        self.address = self._serve(lab, "scheduler", "--port=0")[1]

    def node(self, name, *flags, host="one"):
        """With a folder and an environment of its own. Nodes of one host share its lock."""
        (own := Lab(self.lab.path / name)).path.mkdir()
        own.variables["IMREAD_BENCHMARK_HOST_LOCK"] = str(self.lab.path / f"{host}.lock")
        own.variables["IMREAD_BENCHMARK_HOST"] = host
        own.process = self._serve(own, "worker", self.address, "--work-dir=.", *flags)[0]
        return own

    def arguments(self, *more):
        flags = ("--scheduler", self.address, "--remote-store", STORE, "--dataset-store", DATA)
        return (*self.lab.campaign_arguments(), *flags, *more)

    def _serve(self, lab, *arguments):
        process = self.stack.enter_context(lab.start("cluster", *arguments))
        self.stack.callback(process.kill)
        lines = [process.stdout.readline() for _ in range(4)]
        return process, json.loads("".join(lines))["address"]


@pytest.fixture
def cluster(lab, cloud):
    with ExitStack() as stack:
        yield Cluster(lab, stack)


def commits(cloud):
    return [name for name in list(cloud.storage.objects) if "/commits/runs/" in name]


def runs_of(node):
    return [
        json.loads(path.read_text()) for path in node.path.glob("*/artifacts/*/runs/*/run.json")
    ]


def test_a_node_is_killed_in_a_block_and_nothing_is_lost_or_counted_twice(cluster, cloud, lab):
    def kill_after_its_first_bundle(name):
        if "/commits/runs/" in name and any(run["run_key"] in name for run in runs_of(doomed)):
            doomed.process.kill()

    lab.plan(["pillow", "simplejpeg", "opencv"], repetitions=3)
    doomed, survivor = cluster.node("a"), cluster.node("b", host="two")
    cloud.storage.on_create = kill_after_its_first_bundle
    output = lab.cli(*cluster.arguments())
    assert cluster.address.startswith("tcp://127.0.0.1:")
    assert re.search(r"lost .* what is left of block \d goes to another node", output.stderr)
    assert (output.json["complete"], output.counts) == (True, (9, 0, 0))
    assert len(commits(cloud)) == len(lab.bundles()) == output.json["remote"]["pulled"] == 9
    assert 0 < len(runs_of(doomed)) < 3
    wait_until(lambda: not doomed.survivors())
    hosts = Counter(bundle["run"]["platform"]["host"] for bundle in lab.bundles())
    assert hosts == {"one": 1, "two": 8}
    attempts = survivor.path.glob("*/artifacts/*/attempts/*/*/attempt.json")
    assert sum("audit-" not in str(path) for path in attempts) == 8
    evidence = load_root(ArtifactRoot(lab.root))
    cells = [row.cell for row in campaign_rows(evidence, *evidence.campaigns.values())]
    assert sorted(len(a.pairs(b)) for a, b in combinations(cells, 2)) == [0, 0, 3]


def test_unlike_nodes_give_separate_platforms_and_one_host_does_one_thing_at_a_time(
    cluster, cloud, lab
):
    lab.plan(repetitions=2)
    nodes = [cluster.node(name, f"--machine-type={name}") for name in ("big", "small")]
    output = lab.cli(*cluster.arguments())
    assert "has another platform, so it runs every block" in output.stderr
    assert (output.counts, len({c["platform_id"] for c in output.json["campaigns"]})) == (
        (4, 0, 0),
        2,
    )
    for node in nodes:
        assert {run["platform"]["machine_type"] for run in runs_of(node)} == {node.path.name}
    spans = sorted(  # from each block's first write to its last
        (min(times), max(times))
        for node in nodes
        for attempt in node.path.glob("*/artifacts/*/attempts/*")
        for times in [[path.stat().st_mtime_ns for path in (attempt, *attempt.rglob("*"))]]
    )
    assert len(spans) >= 4
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    nodes[1].process.kill()
    cloud.storage.objects.clear()  # so only this root knows what is done
    assert lab.cli(*cluster.arguments()).counts == (0, 2, 0)


@pytest.fixture
def tls(lab, monkeypatch):
    from distributed.security import Security

    keys = Security.temporary()
    (pem := lab.path / "both.pem").write_text(keys.tls_client_key + keys.tls_client_cert)
    roles = {role: {"cert": str(pem)} for role in ("scheduler", "worker", "client")}
    comm = {"require-encryption": True, "tls": {"ca-file": str(pem), **roles}}
    (path := lab.path / "tls.yaml").write_text(yaml.safe_dump({"distributed": {"comm": comm}}))
    monkeypatch.setenv("DASK_CONFIG", str(path))


def test_over_tls_a_failed_run_names_its_node_and_a_broken_node_says_why(tls, cluster, lab):
    assert cluster.address.startswith("tls://127.0.0.1:")
    lab.plan(execution={"run_timeout_seconds": 0.001})
    assert "none came in 0 s" in lab.cli(*cluster.arguments("--wait-for-nodes=0"), status=1).stderr
    cluster.node("a")
    [failure] = lab.cli(*cluster.arguments(), status=1).json["failures"]
    assert (failure["state"], failure["log"].partition(":")[0]) == ("failed", "one")
    error = lab.cli(*cluster.arguments("--worker-python=/no/python"), status=1).stderr
    assert "gets no more blocks: /no/python: no such program" in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scheduler=tcp://127.0.0.1:1"], "--scheduler needs --remote-store"),
        (["--scheduler=tcp://127.0.0.1:1", "--remote-store=store"], "needs --dataset-store"),
        (
            ["--scheduler=node", "--remote-store=a", "--dataset-store=b"],
            "not a scheduler's address",
        ),
    ],
)
def test_a_cluster_needs_a_store_and_an_address(lab, flags, message):
    lab.plan()
    assert message in lab.campaign(*flags, status=2).stderr
    assert not (lab.path / "store").exists()


def test_listening_beyond_loopback_without_tls_is_warned_of():
    assert [is_exposed(host) for host in ("127.0.0.1", "localhost", "0.0.0.0", "node7")] == [
        *(False, False, True, True)
    ]


def test_the_printed_settings_are_keys_that_dask_has(lab):
    import distributed

    printed = yaml.safe_load(lab.cli("cluster", "settings").stdout)
    with open(f"{distributed.__path__[0]}/distributed.yaml") as file:
        waiting = [(printed, yaml.safe_load(file))]
    while waiting:
        ours, theirs = waiting.pop()
        assert ours.keys() <= theirs.keys()
        waiting += [(value, theirs[key]) for key, value in ours.items() if isinstance(value, dict)]
    assert printed["distributed"]["worker"]["profile"] == {"enabled": False}
