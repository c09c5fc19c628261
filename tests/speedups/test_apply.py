"""`apply`, around real scripts."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from tests import forked
from tests.images import encode, write_folder
from tests.lab import PROJECT, program, wait_until
from tests.manual.pages import block
from tests.speedups.outcomes import noisy

SCRIPTS = str(Path(__file__).with_name("scripts.py"))
COUNT = 12
PIPELINES = "imagenet randaugment jitter multicrop fixed-resize tensors albumentations pairs"
OTHERS = """webdataset hugging_face lightning spawned state_without_workers skips_bad_files
    forked_reader kept_views shared_samples unequal_shapes file_system_sharing sent_on two_views
    an_array_beside_its_tensor resized_in_place traced_transforms"""
CASES = f"{PIPELINES} {OTHERS}".split()
OLDER_LIBRARIES = {
    "3.10": "torch==2.1.2 torchvision==0.16.2 pillow==9.5.0 numpy<2 setuptools<70",
    "3.11": "torch==2.5.0 torchvision==0.20.0 pillow==11.3.0 numpy==2.0.0",
    "3.13": "torch==2.8.0 torchvision==0.23.0 pillow==12.0.0",
}
"""By Python's version. `apply` leans on details that differ between them."""
HEAD = """\
import gc; gc.set_threshold(100_000)  # for a quicker import
import glob, os, sys, time, numpy as np, torch
from PIL import Image
from torch.utils.data import DataLoader

class Photos:
    files = sorted(glob.glob("images/*/*.jpg"))

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return np.array(Image.open(self.files[index]).crop((9, 9, 300, 220)).resize((150, 150)))

def epoch(loader):
    return sum(batch.sum().item() for batch in loader)
"""


def prepare(lab, body=""):
    files = {
        "bad.png": encode(noisy(), "PNG")[:9000] + bytes(90000),
        "bad.jpg": encode(noisy())[:-99],
    }
    for n in range(COUNT):
        image = noisy(n, (320 + n % 3, 240))
        files[f"images/{n % 2}/{n}.jpg"] = encode(image, progressive=n == 0)
        files[f"images/{n % 2}/{n}.mask"] = encode(image.convert("L"), "PNG", compress_level=1)
    for n in range(4):
        files[f"pairs/hr/{n}.png"] = encode(noisy(n), "PNG", compress_level=1)
        files[f"pairs/lr/{n}.png"] = encode(noisy(n).reduce(4), "PNG")
    write_folder(lab.path, files | {"train.py": (HEAD + textwrap.dedent(body)).encode()})
    lab.variables |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(lab.path / "hf")}
    return lab


def bare(lab, *command):
    variables = forked.on("torch") if command[0] == sys.executable else os.environ
    options = {"cwd": lab.path, "env": variables | lab.variables, "text": True}
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


def said(output):
    return "\n".join(re.findall(r"^imread-benchmark: (.*)", output.stderr, re.MULTILINE))


def hits(output):
    found = re.search(r"(\d+) of (\d+) images came from it", said(output).replace(",", ""))
    return tuple(map(int, found.groups()))


def results(text):
    return {case: result for line in text.splitlines() for case, result in json.loads(line).items()}


def assert_every_script_is_unchanged(lab, python, cases):
    prepare(lab)
    expected = results(bare(lab, python, SCRIPTS, *cases))
    output = lab.cli("apply", "--", python, SCRIPTS, *cases)
    assert results(output.stdout) == expected
    assert "Traceback" not in output.stderr
    assert list(expected) == cases
    assert expected["skips_bad_files"][1] == [0, 1, 2]
    assert expected["forked_reader"] == {"intact": True}
    assert expected["file_system_sharing"] == {"few_files": True}
    assert "warning" not in said(output)
    sped_up = re.search("sped up: (.*)", said(output))[1]
    for words in ("allocator", "hand-over", "JPEG", "PNG", "resize", "tensor"):
        assert words in sped_up
    assert hits(output)[0] > hits(output)[1] / 2


def test_every_script_has_the_same_batches_and_weights(lab):
    assert_every_script_is_unchanged(lab, sys.executable, CASES)


@pytest.mark.large
@pytest.mark.parametrize("version", OLDER_LIBRARIES)
def test_so_it_has_with_older_libraries(lab, version):
    uv, python = program("uv"), lab.path / "env/bin/python"
    subprocess.run([uv, "venv", f"--python={version}", "env"], cwd=lab.path, check=True)
    names = f"{OLDER_LIBRARIES[version]} timm albumentations webdataset datasets lightning pytest"
    install = [uv, "pip", "install", "--quiet", "--python", python, *names.split()]
    subprocess.run(install, cwd=lab.path, check=True)
    too_new = "traced_transforms" if version == "3.10" else None  # torch 2.1 cannot compile them
    assert_every_script_is_unchanged(lab, python, [case for case in CASES if case != too_new])
    kernels = [f"test_kernels_{name}.py" for name in ("fuse", "pillow", "resample", "torchvision")]
    tests = [python, "-m", "pytest", "-q", "--noconftest", "--override-ini=addopts=", *kernels]
    subprocess.run(tests, cwd=Path(__file__).parent, check=True)


def test_two_ranks_share_one_cache_and_end_with_the_same_weights(lab):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    prepare(lab).variables["GLOO_SOCKET_IFNAME"] = "lo"
    output = lab.cli("apply", "--", *launch, SCRIPTS, "rank")
    ranks = []
    for number in range(2):  # without `apply`, and so without the launcher's three imports of torch
        meeting = {"RENDEZVOUS": f"file://{lab.path}/meeting?rank={number}&world_size=2"}
        options = {"cwd": lab.path, "env": forked.on("torch") | lab.variables | meeting}
        command = [sys.executable, SCRIPTS, "rank"]
        ranks.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
    assert output.stdout == "".join(rank.communicate(timeout=300)[0] for rank in ranks)
    assert len(output.stdout.splitlines()) == 2
    assert said(output).count("cache: ") == 1
    # A rank meets other images in each epoch, so caches of their own would miss more.
    assert hits(output) == (2 * COUNT, 3 * COUNT)


def test_ranks_that_are_each_under_apply_share_one_cache(lab):
    body = """
        rank = os.environ["LOCAL_RANK"]
        open(f"started-{rank}", "w").close()
        while not all(map(os.path.exists, ["started-0", "started-1", *["done-0"][: int(rank)]])):
            time.sleep(0.01)
        for _ in range(3 - 2 * int(rank)):
            epoch(DataLoader(Photos(), 4))
        open(f"done-{rank}", "w").close()
    """
    prepare(lab, body).variables["MASTER_PORT"] = str(lab.path)
    ranks = []
    for number in "01":
        lab.variables["LOCAL_RANK"] = number
        ranks.append(lab.start("apply", "--", sys.executable, "train.py"))
    stderr = "".join(rank.communicate()[1] for rank in ranks)
    assert re.findall(r"(\d+) of (\d+) images", stderr) == [(str(3 * COUNT), str(4 * COUNT))]


def test_it_is_the_command_with_its_status_and_output_and_it_knows_the_wait(lab):
    body = """
        class Slow(Photos):
            def __getitem__(self, index):
                time.sleep(0.06)
                return super().__getitem__(index)

        began, waited = time.perf_counter(), 0
        asked = began
        for batch in DataLoader(Slow()):
            waited += time.perf_counter() - asked
            time.sleep(0.04)
            asked = time.perf_counter()
        print(100 * waited / (asked - began))
        sys.exit(3)
    """
    output = prepare(lab, body).cli(
        "apply", "--cache-gb=0", "--output=unused", "--", sys.executable, "train.py", status=3
    )
    share = re.search(r"training waited for data (\d+)% of the time", said(output))[1]
    assert int(share) == pytest.approx(float(output.stdout), abs=2)
    assert "cache: off" in said(output)
    assert "passed over: JPEGs that are progressive" in said(output)
    assert not (lab.path / "unused").exists()


def test_it_says_when_it_never_got_into_the_script(lab):
    output = lab.cli("apply", "--", "env", "PYTHONPATH=src", sys.executable, "-c", "print(1)")
    assert output.stdout == "1\n"
    assert said(output).startswith("warning: nothing was sped up")
    assert "PYTHONPATH" in said(output)


def ours(process, name):
    """The bytes of each of its open files that have no name, and are for that purpose."""
    sizes = []
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sizes += [512 * link.stat().st_blocks] if name in os.readlink(link) else []
    return sizes


def test_idle_workers_give_their_buffers_back_and_a_kill_leaves_nothing(lab):
    body = """
        loader = DataLoader(Photos(), 4, num_workers=1, persistent_workers=True)
        for _ in range(4):
            for batch in loader:
                is_ours = "imread-benchmark-batch" in open("/proc/self/maps").read()
        del batch
        print(is_ours, flush=True)
        time.sleep(600)
    """
    (scratch := lab.path / "tmp").mkdir()
    prepare(lab, body).variables["TMPDIR"] = str(scratch)
    with lab.start("apply", "--", sys.executable, "train.py") as process:
        try:
            assert process.stdout.readline() == "True\n"
            [worker] = psutil.Process(process.pid).children()
            wait_until(lambda: not ours(worker, "imread-benchmark-batch"))
            assert sum(ours(worker, "(deleted)")) > 320 * 240 * 3
            assert len(lab.survivors()) == 3, "with the keeper"
        finally:
            process.send_signal(signal.SIGKILL)
        worker.kill()
    wait_until(lambda: not lab.survivors())
    assert [path for path in scratch.iterdir() if not path.name.startswith("pymp-")] == []


def copy_of_the_source(lab):
    ignored = shutil.ignore_patterns("build", "__pycache__")
    shutil.copytree(
        PROJECT / "imread_benchmark", lab.path / "site/imread_benchmark", ignore=ignored
    )
    return lab.path / "site/imread_benchmark/speedups"


def test_a_new_speed_up_is_one_file(lab):
    body = """
        import runpy
        from PIL import ImageOps

        def solarised(samples):
            return ImageOps.solarize(Image.fromarray(samples[0]), 99).tobytes()

        loader = DataLoader(Photos(), collate_fn=solarised)
        print(list(loader) == list(runpy.run_path(sys.argv[1])["speed_up"](loader)))
    """
    speedups = copy_of_the_source(prepare(lab, body))
    (speedups / "calls/solarize.py").write_text(block("CONTRIBUTING.md", "python", 1))
    command = [sys.executable, "train.py", speedups / "start.py"]
    output = subprocess.run(command, cwd=lab.path, capture_output=True, text=True, check=True)
    assert output.stdout == "True\n"
    assert re.search("sped up: .*solarising", said(output))
    assert "the speed-ups in C are off: the C library is not built; install a C" in said(output)


def test_with_a_c_library_that_crashes_the_rest_goes_on(lab):
    body = """
        import runpy
        loader = DataLoader(Photos(), 4, num_workers=1)
        expected = epoch(loader)
        loader = runpy.run_path(sys.argv[1])["speed_up"](loader)
        print([epoch(loader) for _ in range(3)] == [expected] * 3)
    """
    speedups = copy_of_the_source(prepare(lab, body))
    for source in speedups.glob("kernels/*.c"):
        source.unlink()
    crash = "__attribute__((constructor)) static void crash(void) { __builtin_trap(); }\n"
    (speedups / "kernels/crash.c").write_text(crash)
    subprocess.run([sys.executable, speedups / "kernels/build.py"], check=True)
    command = [sys.executable, "train.py", speedups / "start.py"]
    output = subprocess.run(command, cwd=lab.path, capture_output=True, text=True, check=True)
    assert output.stdout == "True\n"
    assert "the speed-ups in C are off: the C library failed its trial" in said(output)
    assert hits(output)[0] >= COUNT
