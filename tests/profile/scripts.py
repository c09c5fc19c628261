"""Training scripts as people write them, around a loader that each test supplies."""

import sys
import textwrap

from tests import images

_HEAD = """\
import gc; gc.set_threshold(100_000)  # for a quicker import
import os, random, sys, time
import numpy as np
import torch
from torch.utils.data import *

def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

class Plain(Dataset):
    def __len__(self):
        return 4000

    def __getitem__(self, index):
        return torch.full((3, 4, 4), float(index)), index

model = torch.nn.Linear(1, 1)

def step(batch):
    model(torch.ones(1)).sum().backward()
"""
LOOP = """
try:
    for epoch in range(3):
        for batch in loader:
            step(batch)
        open("epoch-ended", "w").close()
finally:
    open("finally-ran", "w").close()
"""


def write(lab, body, loop=LOOP):
    (lab.path / "train.py").write_text(_HEAD + textwrap.dedent(body) + textwrap.dedent(loop))


def classes(lab, count=24):
    return lab.folder({f"{n % 2}/{n}.jpg": images.jpeg(n, (160, 120)) for n in range(count)})


def profile(lab, *flags, command=(sys.executable, "train.py"), **options):
    return lab.cli("profile", "--json", "--no-search", *flags, "--", *command, **options)


def shares(output):
    return {stage["name"]: stage["share"] for stage in output.json["stages"]}


def faults(output):
    """Other tests may keep the machine busy."""
    return [kind for kind in output.warnings if kind not in ("other-load", "steal")]
