"""`profile` finds a fix through the coordinator, and `apply` trains with it."""

import ast
import math
import subprocess
import sys

import pytest

from imread_benchmark.api import load_runs
from tests import images
from tests.lab import wait_until
from tests.script.scripts import write

pytestmark = pytest.mark.fresh

TRAIN = (sys.executable, "train.py")
SCRIPT = """
import atexit
from torchvision import datasets, transforms as T

atexit.register(lambda: open("saved", "w").close())
torch.manual_seed(0)
size = int(os.environ.get("SIZE", 32))
steps = [T.RandomResizedCrop(size), T.RandomHorizontalFlip(), T.ToTensor()]
steps.append(T.Normalize([0.5] * 3, [0.2] * 3))
images = datasets.ImageFolder("images", T.Compose(steps))
loader = DataLoader(images, 2, sampler=RandomSampler(images, num_samples=100), num_workers=2)
validation = DataLoader(images, 8)
model = torch.nn.Linear(3, 2)
losses = []
for inputs, labels in loader:
    loss = torch.nn.functional.cross_entropy(model(inputs.mean((2, 3))), labels)
    loss.backward()
    with torch.no_grad():
        model.weight -= 0.01 * model.weight.grad
    losses.append(loss.item())
print(losses)
print([float(next(iter(validation))[0].std())])
"""


@pytest.fixture
def profiled(lab):
    """Images so large that decoding them at a smaller scale is several times as fast."""
    lab.folder({f"{n % 2}/{n}.jpg": images.jpeg(n, (1400, 1000)) for n in range(4)})
    write(lab, SCRIPT, loop="")
    lab.answer = lab.cli("profile", "--json", "--", *TRAIN).json
    wait_until(lambda: not lab.survivors(), 10)
    lab.was_saved = (lab.path / "saved").exists()
    return lab


def numbers(printed):
    return list(map(ast.literal_eval, printed.splitlines()))


def test_a_fix_is_confirmed_in_bundles_and_apply_trains_alike_with_it(profiled):
    lab, fix = profiled, profiled.answer["fix"]
    assert not lab.was_saved
    assert fix["proven"]
    assert (fix["psnr_db"] or math.inf) > 35
    runs = [
        r for r in load_runs(lab.answer["artifact_root"]) if r.experiment_name == "profile-confirm"
    ]
    assert {(run.claim, len(run.settings["script"])) for run in runs} == {("script-supply", 64)}
    lab.cli("report", lab.answer["artifact_root"])
    page = (lab.path / "imread-results/profile/report.html").read_text()
    assert ("Speed against your pipeline" in page, "Use pillow" in page) == (True, False)
    assert f"A fix makes your loader {fix['ratio_to_present']:.2f}x" in page
    assert page.count('class="bar"') == len(lab.answer["stages"])
    measured = {row["settings"].get("fix", "").rpartition("+")[2] for row in lab.answer["results"]}
    assert {"uint8", "copy"} <= measured
    assert not {"uint8", "copy"} & {change["name"] for change in fix["changes"]}
    assert "imread_benchmark" not in (lab.path / "imread-results/faster.py").read_text()

    plain = subprocess.run(TRAIN, cwd=lab.path, capture_output=True, text=True, check=True)
    applied = lab.cli("apply", "--", *TRAIN)
    assert "imread-benchmark: ImageFolder with RandomSampler: " in applied.stderr
    assert "warning" not in applied.stderr
    (their_losses, their_validation), (losses, validation) = map(
        numbers, (plain.stdout, applied.stdout)
    )
    assert len(losses) == 50
    assert losses == pytest.approx(their_losses, abs=0.01)
    assert (losses == their_losses) == (fix["psnr_db"] is None)
    assert validation == their_validation

    lab.variables["SIZE"] = "33"
    assert (
        "warning: this is not the pipeline that was profiled"
        in lab.cli("apply", "--", *TRAIN).stderr
    )
    plan = next(lab.path.glob("imread-results/profile/plans/*"))
    assert (
        "forks of a script"
        in lab.cli("campaign", "run", plan, "--artifact-root=other", status=2).stderr
    )


def test_a_dataset_that_keeps_a_file_open_is_given_no_workers(lab):
    body = """
    class Rows(Plain):
        file = open(sys.executable, "rb", buffering=0)

        def __getitem__(self, index):
            return time.sleep(0.01) or self.file.seek(index)

    loader = DataLoader(Rows(), 10, shuffle=True)
    """
    write(lab, body)
    answer = lab.cli("profile", "--json", "--step-ms=1", "--", *TRAIN).json
    assert (answer["fix"], "keeps open" in answer["not_searched"]) == (None, True)


@pytest.mark.large
def test_workers_are_only_advised_for_a_dataset_with_a_generator_of_its_own(lab):
    body = """
    class Random(Plain):
        generator = np.random.default_rng(0)

        def __getitem__(self, index):
            return time.sleep(0.02) or self.generator.random()

    loader = DataLoader(Random(), 4, shuffle=True)
    """
    write(lab, body)
    answer = lab.cli("profile", "--json", "--", *TRAIN).json
    assert [one["name"] for one in answer["advice"]] == ["workers"]
    assert not answer["fix"] or answer["fix"]["workers"] == 0


def test_under_apply_a_loader_keeps_what_it_notes_when_it_starts(lab):
    (lab.path / "imread-results").mkdir()
    fix = "from copy import copy as speed_up\ndigest_of, DIGEST, PROFILED, CHANGES = len, 3, 0, 0"
    (lab.path / "imread-results/faster.py").write_text(fix)
    body = """
    class Resuming(DataLoader):
        done = 2

        def _get_iterator(self):
            done, self.done = self.done, 0
            return iter(list(super()._get_iterator())[done:])

    loader = Resuming(range(3))
    print([sum(1 for _ in loader) for epoch in range(2)])
    """
    write(lab, body, loop="")
    applied = lab.cli("apply", "--", *TRAIN)
    assert (applied.stdout, "0: 0" in applied.stderr) == ("[1, 3]\n", True)


def test_apply_never_ends_a_training_run(lab):
    command = (sys.executable, "-c", "import torch; raise SystemExit(7)")
    assert "has left no fix there" in lab.cli("apply", "--", *command, status=7).stderr
    (lab.path / "imread-results").mkdir()
    (lab.path / "imread-results/faster.py").write_text("1 / 0")
    assert "does not load" in lab.cli("apply", "--", *command, status=7).stderr


@pytest.mark.large
def test_another_worker_count_for_a_stream_is_advised_and_never_applied(lab):
    write(
        lab,
        """
        class Batches(IterableDataset):
            def __iter__(self):
                info = get_worker_info()
                for number in range(info.id, 4000, info.num_workers) if info else range(4000):
                    burn(0.04)
                    yield torch.full((8, 3, 4, 4), float(number))

        loader = DataLoader(Batches(), None, num_workers=1)
        """,
    )
    answer = lab.cli("profile", "--json", "--", *TRAIN).json
    assert "workers" in [one["name"] for one in answer["advice"]]
    assert not answer["fix"] or answer["fix"]["workers"] == 1
    alone = [row["images_per_second"] for row in answer["results"] if row["workers"] == 1]
    assert max(alone) < 1.1 * 8 / 0.04


@pytest.mark.large
def test_under_torchrun_a_fix_is_found_and_every_rank_gets_it(lab):
    lab.folder({f"{n % 2}/{n}.jpg": images.jpeg(n, (1400, 1000)) for n in range(4)})
    write(lab, "torch.distributed.init_process_group('gloo')" + SCRIPT, loop="")
    command = (sys.executable, "-m", "torch.distributed.run", "--standalone")
    command += ("--local-addr=127.0.0.1", "--nproc-per-node=2", "train.py")
    answer = lab.cli("profile", "--json", "--", *command).json
    assert (answer["ranks"], answer["fix"]["proven"]) == (2, True)
    wait_until(lambda: not lab.survivors(), 10)
    assert lab.cli("apply", "--", *command).stderr.count("imread-benchmark: ImageFolder") == 2
