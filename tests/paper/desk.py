"""Invented campaigns with known rates, and the ways to publish them."""

import csv
import io
import json
import math
import random

import pytest
import yaml

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.paper.generate import generate
from imread_benchmark.paper.selection import select
from imread_benchmark.paper.spec import read_spec
from tests.bundles import invent

BOTH = ["decoder-capacity", "loader-supply"]
LOADER = {"claim_scope": "loader-supply", "filters": {"config.protocol_id": "loader-supply"}}
NASTY = "<b>&_%$#{}=1+1"

_DECODING = {"pillow": 100, "simplejpeg": 200, "opencv": 150, "opencv1": 140}
_SUPPLY = {"pillow": 100, "simplejpeg": 120, "opencv": 160, "opencv1": 101}


def rate(config, block, salt=""):
    """simplejpeg decodes fastest, and OpenCV supplies fastest."""
    name = f"{config.decoder}{config.threads or ''}"
    mean = _DECODING[name] if config.workers is None else _SUPPLY[name] * (1 + config.workers / 2)
    noise = random.Random(f"{name} {config.workers} {block} {salt}").gauss(0, 0.004)
    return mean * (1 + block / 10) * math.exp(noise)


class Desk:
    def __init__(self, lab, plan):
        self.lab, self.plan = lab, plan

    def measure(self, rates=rate, plan=None, **options):
        return invent(self.lab.root, plan or self.plan, rates, **options)

    def spec(self, **content):
        (self.lab.path / "spec.yaml").write_text(yaml.safe_dump(content or LOADER))
        return self.lab.path / "spec.yaml"

    def generate(self, **content):
        """In this process, which is quicker where the command adds nothing."""
        evidence = load_root(ArtifactRoot(self.lab.root))
        return Files(generate(select(read_spec(self.spec(**content)), evidence)))

    def refusal(self, **content):
        with pytest.raises(BenchmarkError) as caught:
            self.generate(**content)
        return str(caught.value)

    def publish(self, *flags, root=None, output="out", **options):
        places = ("--artifact-root", root or self.lab.root, "--output-dir", output)
        return self.lab.cli("publish", "spec.yaml", *places, *flags, **options)

    def published(self, output="out"):
        return Files({path.name: path.read_bytes() for path in (self.lab.path / output).iterdir()})


class Files(dict):
    def text(self, name):
        return self[name].decode()

    def json(self, name):
        return json.loads(self[name])

    def rows(self, name, **wanted):
        rows = csv.DictReader(io.StringIO(self.text(f"table-{name}.csv"), newline=""))
        return [row for row in rows if all(row[key] == str(v) for key, v in wanted.items())]
