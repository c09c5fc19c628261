"""What does the program cost beside its measurements? `start_up.py FOLDER [CASE]...`.

Each figure is a ratio to something timed in between. Exits with 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

PROGRAM = [sys.executable, "-m", "imread_benchmark.cli"]
TORCH = [sys.executable, "-c", "import torch"]
SMOKE = Path(__file__).parent.parent / "examples/smoke.template.yaml"
EMPTY = "import typer; app = typer.Typer({}); app.command()(lambda: None); app()"


def seconds(*command):
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - began


def step(*words):
    return json.loads(subprocess.check_output([*PROGRAM, *words], stderr=subprocess.DEVNULL))


def package(scratch, **workloads):
    flags = [f"--workload={name}={folder}" for name, folder in workloads.items()]
    return step("dataset", "package", "--name=x", *flags, "--output-root", scratch)["descriptor"]


def campaign(scratch, descriptor, repetitions, decoders, protocols, **measurement):
    """The command, on a root of its own."""
    root = Path(scratch, str(time.monotonic_ns()))
    plan = {
        "repetitions": repetitions,
        "dataset": {"descriptor": descriptor, "workload_id": "main"},
        "matrix": {"decoders": decoders, "protocols": protocols},
        "measurement": measurement,
    }
    root.with_suffix(".yaml").write_text(json.dumps(plan))
    return *PROGRAM, "campaign", "run", root.with_suffix(".yaml"), "--artifact-root", root


def copies(files, count, folder, make):
    for number in range(count):
        if number % 1000 == 0:
            (inner := Path(folder, str(number // 1000))).mkdir(parents=True)
        make(files[number % len(files)], f"{inner}/{number}.jpg")


def phases(root):
    found = Counter()
    for events in root.glob("runs/*/events.json"):
        for phase in json.loads(events.read_text())["phases"]:
            found[phase["name"]] += (phase["end_nanoseconds"] - phase["start_nanoseconds"]) / 1e9
    return found


def cost_of_a_run(scratch, descriptor, protocol, imports, runs):
    """What more blocks add, less their warm-up and timed passes."""
    bare, costs = [sys.executable, "-c", f"import {imports}"], []
    reference = [seconds(*bare) for _ in range(3)]
    for count in (1, 1 + runs):
        command = campaign(
            scratch, descriptor, count, "pillow", protocol, minimum_timed_seconds=0.1
        )
        total, own = seconds(*command), phases(command[-1])
        costs.append(total - own.pop("warm-up") - own.pop("timed"))
        reference += [seconds(*bare) for _ in range(2)]
    cost, parts = (costs[1] - costs[0]) / runs, {k: round(v / count, 3) for k, v in own.items()}
    print(f"  {protocol}: {cost:.3f} s against {median(reference):.3f} s; in the worker {parts}")
    return cost / median(reference)


def run_cost(folder, scratch):
    def distinct(file, name):
        Path(name).write_bytes(file.read_bytes() + name.encode())

    files = sorted(folder.rglob("*.jp*g"))
    copies(files, 9 * len(files), other := Path(scratch, "other"), distinct)
    small, large = package(scratch, main=folder), package(scratch, main=folder, other=other)
    light = ("decode-memory", "numpy, PIL.Image", 15)
    yield "a decode-memory run", cost_of_a_run(scratch, small, *light), 1.3
    yield "the same in ten times the package", cost_of_a_run(scratch, large, *light), 1.3
    heavy = ("loader-supply", "numpy, PIL.Image, torch", 5)
    yield "a loader-supply run", cost_of_a_run(scratch, small, *heavy), 1.3


def in_imports(*command):
    before, own = [seconds(*TORCH) for _ in range(2)], seconds(*command)
    unit = median([*before, seconds(*TORCH)])
    print(f"  {own:.1f} s; torch imports in {unit:.1f} s")
    return own / unit


def smoke(folder, scratch):
    flags = ("--package-descriptor", package(scratch, main=folder), "--output-dir", scratch)
    [plan] = step("plan", "instantiate", SMOKE, *flags)["plans"]
    words = ("campaign", "run", plan["path"], "--artifact-root", Path(scratch, "root"))
    yield "the smoke template, in imports", in_imports(*PROGRAM, *words), 15


def help_text(_folder, _scratch):
    def over(options):
        empty = (sys.executable, "-c", EMPTY.format(options), "--help")
        return median(seconds(*PROGRAM, "--help") / seconds(*empty) for _ in range(15))

    print(f"  over an empty program with rich turned off: {over('rich_markup_mode=None'):.2f}")
    yield "--help, over an empty program's", over(""), 1.3


def resume(folder, scratch):
    copies(sorted(folder.rglob("*.jp*g")), 2, few := Path(scratch, "few"), os.symlink)
    decoders = {"pillow": None, "simplejpeg": None, "opencv": {"threads": 1}}
    quick = {"schedule": "turns", "warmup_passes": 0, "minimum_timed_seconds": 0}
    command = campaign(scratch, package(scratch, main=few), 125, decoders, "decode-memory", **quick)
    seconds(*command)
    yield "resuming 375 runs, in imports", median(in_imports(*command) for _ in range(3)), 1


def million(folder, scratch):
    own = [Path(scratch, file.name) for file in folder.rglob("*.jp*g")]
    for file, copy in zip(folder.rglob("*.jp*g"), own, strict=True):
        copy.write_bytes(file.read_bytes())
    copies(own, 1_000_000, tree := Path(scratch, "tree"), os.link)
    find = median(seconds("find", tree, "-name", "*.jpg") for _ in range(3))
    words = ("run", tree, "--decoder=pillow", "--output", Path(scratch, "root"))
    began = time.monotonic()
    with psutil.Popen([*PROGRAM, *words], stderr=subprocess.PIPE) as process:
        marks = {}
        for line in process.stderr:
            marks[line.split()[0].decode().rstrip(":")] = round(time.monotonic() - began, 1)
            if "decode-memory" in marks:
                break
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.terminate()
        process.communicate()
    print(f"  find takes {find:.1f} s; the stages begin at {marks}")
    yield "a million files until the first run, over find", marks["decode-memory"] / find, 3
    yield "the coordinator's peak, MB", int(status.split("VmHWM:")[1].split()[0]) / 976.6, 300


CASES = {case.__name__: case for case in (help_text, run_cost, smoke, resume, million)}


def main():
    missed = False
    for name in sys.argv[2:] or CASES:
        with TemporaryDirectory() as scratch:
            for what, value, target in CASES[name](Path(sys.argv[1]).absolute(), scratch):
                print(f"{what}: {value:.2f}; target {target}; met: {value <= target}", flush=True)
                missed |= value > target
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
