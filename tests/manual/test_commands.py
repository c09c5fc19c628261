"""Every shell block of the manual is run, by a test whose name begins with its page's."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from imread_benchmark.plans.reader import read_plan
from tests import fodb, images
from tests.bundles import invent
from tests.cloud.project import write_clone
from tests.lab import PROJECT, program
from tests.manual.pages import PAGES, block, blocks
from tests.manual.reader import Reader

large = pytest.mark.large
EXAMPLE = PROJECT / "docs/example"


@pytest.fixture
def reader(lab, monkeypatch):
    cache = subprocess.check_output([program("uv"), "cache", "dir"], text=True)
    monkeypatch.setenv("UV_CACHE_DIR", cache.strip())
    return Reader(lab)


def script(page):
    return "".join(blocks(page, "sh"))


def named_blocks(page, *names):
    """For a page that several tests share. A new block fails them until it has a name."""
    return dict(zip(names, blocks(page, "sh"), strict=True))


PAPER = named_blocks("docs/paper.md", "publish", "shell", "smoke", "follow-up", "fodb", "ablation")
REMOTE = named_blocks(
    "docs/remote.md", "results", "stores", "launch", "afterwards", "cluster", "slurm"
)
README = named_blocks("README.md", "example", "install", "own", "choose", "publish")
API = named_blocks("docs/api.md", "validate", "report")
DATASETS = named_blocks("docs/datasets.md", "check", "inspect", "convert", "resize", "shards")
DECODERS = named_blocks("docs/decoders.md", "run", "list", "libturbojpeg")
PROFILE = named_blocks("docs/profile.md", "profile", "train")


def with_my_package(reader):
    models = (PROJECT / "tests/worker/models.py").read_bytes()
    decode = (
        b"def decode(data):\n    return np.array(Image.open(io.BytesIO(data)).convert('RGB'))\n"
    )
    files = {"__init__.py": b"", "nets.py": models + b"build = tiny\n", "io.py": models + decode}
    images.write_folder(reader.home / "my_package", files)


def with_my_script(reader):
    """It trains on the reader's images, and first overwrites a file."""
    start = 'import sys\nsys.argv += ["IMAGES", "-b4"]\nopen("last.pt", "w").write("new")\n'
    (reader.home / "train.py").write_text(start + (PROJECT / "examples/train.py").read_text())
    (reader.home / "last.pt").write_text("old")


def test_each_page_with_commands_has_its_test():
    names = {
        page.parent.name if page.parent == EXAMPLE else page.stem.lower()
        for page in PAGES
        if blocks(page, "sh")
    }
    assert names <= {name.split("_")[1] for name in globals() if name.startswith("test_")}


def assert_is_shown(printed, page, number=0):
    """The page's output is what was printed, but for the lines that "…" stands for."""
    lines = iter(line.rstrip() for line in printed.splitlines())
    for shown in block(page, "text", number).splitlines():
        assert shown.strip() == "…" or shown in lines, shown


def test_api(reader):
    assert_is_shown(reader.types(API["validate"]), "docs/api.md")


def test_method(reader):
    reader.lab.variables["COLUMNS"] = "100"
    assert_is_shown(reader.types(script("docs/method.md")), "docs/method.md")


@large
def test_readme_example(reader):
    """With no data, and the same losses as without `apply`."""
    printed = reader.types(README["example"], {"./dev pytest -q": "python examples/train.py"})
    losses = re.findall(r"loss ([\d.]+)", printed)
    assert "waits for data" in printed
    assert (len(losses), losses[:3]) == (6, losses[3:])


@large
def test_readme_install(reader):
    """The installed program runs the reader's own Python."""
    with_my_script(reader)
    (reader.home / "bin/imread-benchmark").unlink()
    places = {"UV_TOOL_DIR": reader.home / "tools", "UV_TOOL_BIN_DIR": reader.home / "bin"}
    reader.lab.variables |= {name: str(path) for name, path in places.items()}
    which = "imread-benchmark apply -- python -c 'import sys; print(sys.prefix)'"
    printed = reader.types(README["install"] + README["own"] + which)
    assert "waits for data" in printed
    assert "epoch 2: loss" in printed
    assert printed.splitlines()[-1] == sys.prefix
    shutil.rmtree(reader.home / "tools")


@large
def test_readme_benchmarks(reader):
    printed = reader.types(README["choose"] + README["publish"])
    assert printed.count("Recommendation") >= 3
    assert (reader.home / "imread-results/report.html").exists()
    assert (reader.home / "imread-results/tables/table-main.tex").exists()


@large
def test_contributing(reader):
    """Its first block runs these very tests."""
    reader.lab.install("mine")
    source = block("CONTRIBUTING.md", "python").replace("DECODER =", "mine =")
    (reader.home / "site/misbehaving.py").write_text(source)
    assert " passed" in reader.types(blocks("CONTRIBUTING.md", "sh")[1])


@large
def test_remote_cluster(reader, cloud):
    reader.lab.plan()
    reader.lab.variables["IMREAD_BENCHMARK_HOST_LOCK"] = str(reader.home / "host.lock")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    here = {"10.0.0.1": "127.0.0.1", "10.0.0.2": "127.0.0.1", "8786": port, "my-bucket": "bucket"}
    here["cluster scheduler"] = f"cluster scheduler --port={port}"
    *services, rest = (REMOTE["cluster"] + REMOTE["slurm"]).split("\n", 2)
    started = []
    try:
        for line in services:
            started.append(reader.start(line, here, stdout=subprocess.PIPE, process_group=0))
            assert started[-1].stdout.readline() == "{\n"
        assert json.loads(reader.types(rest, here))["complete"]
    finally:
        for shell in started:
            os.killpg(shell.pid, signal.SIGKILL)
            shell.communicate()
    assert "distributed:" in (reader.home / "quiet.yaml").read_text()


@large
def test_datasets(reader):
    printed = reader.types(DATASETS["check"] + DATASETS["inspect"] + DATASETS["shards"])
    assert "Checked 16 files" in printed
    assert "16 image files" in printed
    assert "8 image files" in printed  # half of the shards


@large
def test_paper_packages(reader):
    for part in fodb.write_parts(reader.home, fodb.members(scenes=12)):
        part.rename(part.with_stem(part.stem.upper()))
    source = images.encode(images.picture(size=(2048, 64)), "PNG")
    images.write_folder(reader.home / "PNGS", {"wide.png": source})
    reader.types(PAPER["fodb"] + PAPER["ablation"])
    assert len(list(reader.home.glob("data/packages/*/package.json"))) == 2


@large
def test_decoders(reader):
    program("micromamba")
    reader.types(DECODERS["list"] + DECODERS["libturbojpeg"])
    assert (reader.home / ".tools/libjpeg-turbo/lib/libturbojpeg.so.0").exists()


@large
def test_example(reader):
    shutil.rmtree(reader.home / "docs/example/output")
    reader.types(script("docs/example/README.md"))
    made, kept = (each / "output/table-main.md" for each in (reader.home / "docs/example", EXAMPLE))
    assert made.read_text() == kept.read_text()


@large
def test_paper_experiment(reader):
    """The 375 runs that the follow-up reads are invented."""
    fodb.write_parts(reader.home / "fodb", fodb.members(scenes=12))
    shell, smoke, follow_up = PAPER["shell"], PAPER["smoke"], PAPER["follow-up"]
    reader.types(f"{shell.strip()} -exo pipefail <<'PAGE'\n{smoke}PAGE")
    assert len(reader.lab.bundles()) == 9
    shutil.rmtree(reader.home / ".cache")
    plan = read_plan(reader.home / "plans/experiment/fodb-native.yaml")
    invent(reader.lab.root, plan, lambda config, _: 100 + (config.workers or 0))
    assert json.loads(reader.types(follow_up))["plans"]


@large
def test_gate(reader):
    with_my_package(reader)
    for name in ("old", "new", ".old"):
        reader.program(f"{name}/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    reader.lab.plan(repetitions=2)
    for month in ("may", "june"):
        reader.lab.campaign(f"--artifact-root=artifacts-of-{month}")
    reader.types(script("docs/gate.md"), {"june": "june --margin=49"})  # the tests disturb it
    assert (reader.home / "imread-results/gate/summary.md").exists()


@large
def test_remote_gcp(reader, cloud):
    clone, package = write_clone(reader.lab, cloud), reader.lab.package()
    reader.lab.plan()
    meanings = {"plans/smoke/fodb-native.yaml": "plan.yaml", "my-bucket": "bucket"}
    meanings |= {"/ID/": f"/{package.descriptor.package_id}/", "gcp/run.sh": clone / "gcp/run.sh"}
    launch, afterwards = REMOTE["launch"], REMOTE["afterwards"]
    assert '"dry_run": true' in reader.types(launch, meanings)
    reader.types(launch, meanings | {"--dry-run": ""})
    cloud.compute.boots = False
    reader.types(launch, meanings | {"--dry-run": "--no-wait"})
    *_, name = cloud.compute.instances
    reader.types(afterwards, meanings | {"NAME": name})
    assert (name in cloud.compute.instances, len(reader.lab.bundles())) == (False, 1)


def test_datasets_converters(reader, monkeypatch):
    reader.types(DATASETS["convert"])
    monkeypatch.chdir(reader.home)
    exec(block("docs/storage.md", "python"), scope := {"__name__": "__main__"})
    assert (scope["hr"].shape[1:], scope["lr"].shape[1:]) == ((3, 128, 128), (3, 32, 32))


def test_datasets_resize(reader):
    images.write_folder(reader.home / "camera", {"a.jpg": images.jpeg(size=(900, 700))})
    printed = json.loads(reader.types(DATASETS["resize"]))
    shown = json.loads(block("docs/datasets.md", "text", 1))
    assert (list(printed), printed["resized_count"]) == (list(shown), 1)


@large
def test_plans(reader):
    reader.types(script("docs/plans.md"))
    assert len(reader.lab.bundles()) == 9
    assert len(list(reader.home.glob("data/packages/*/package.json"))) == 1


@large
def test_paper_publish(reader):
    shutil.copytree(EXAMPLE / "artifacts", reader.lab.root)
    (reader.home / "SPEC").write_text(block("docs/paper.md", "yaml"))
    assert '"current": true' in reader.types(PAPER["publish"])


@large
def test_api_report(reader):
    reader.types(API["report"], {"ARTIFACT_ROOT": "docs/example/artifacts"})
    assert (reader.home / "docs/example/artifacts/report.html").exists()


@large
def test_profile(reader):
    printed = reader.types(PROFILE["profile"])
    assert ("RandomResizedCrop" in printed, "epoch 1: loss" in printed) == (True, False)


@large
def test_apply(reader):
    few_images = {"train.py": "train.py IMAGES"}  # the README's test has the made-up ones
    assert "epoch 9: loss" in reader.types(script("docs/apply.md"), few_images)


@large
def test_safety(reader):
    with_my_script(reader)
    assert "Put back as before: 1 path." in reader.types(script("docs/safety.md"))
    assert (reader.home / "last.pt").read_text() == "old"


@large
def test_decoders_run(reader):
    assert "Recommendation" in reader.types(DECODERS["run"])


@large
def test_storage(reader):
    options = "scale: 4\ndatasets:\n  train: {dataroot_HR: HR, dataroot_LR: LR, crop_size: 96}\n"
    images.write_folder(reader.home, {"options/train.yml": options.encode(), "mnt/data/.keep": b""})
    assert reader.types(script("docs/storage.md"), {"/mnt": "mnt"}).count("Over files") == 5


@large
def test_results(reader):
    assert "Over files" in reader.types(script("docs/results.md"))


@large
def test_remote_stores(reader):
    reader.lab.plan()
    meanings = {"/mnt": "mnt", "/ID/": f"/{reader.lab.package().descriptor.package_id}/"}
    reader.types(REMOTE["stores"] + REMOTE["results"], meanings)
    assert len(list(reader.home.glob("pulled/runs/*"))) == 1
    for large_folder in (".cache", "mnt"):
        shutil.rmtree(reader.home / large_folder)


@large
def test_profile_built_in_script(reader):
    with_my_package(reader)
    printed = reader.types(PROFILE["train"])
    assert printed.count("imread-results/train/report.html") == 4
