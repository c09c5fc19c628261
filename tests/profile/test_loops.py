"""The shapes that training loops have, each as a real script."""

import json
import signal
import sys

import pytest

from tests.lab import wait_until
from tests.profile.scripts import profile, write

pytestmark = pytest.mark.hurried
SLOW = """
class Slow(Plain):
    def __getitem__(self, index):
        return time.sleep(0.04) or index
"""


def stored_steps(lab):
    note = json.loads((lab.path / "imread-results/profile/jobs/profile.json").read_text())
    return note["profile"]["steps"]


def test_accumulated_batches_are_one_step_and_those_from_a_compilation_are_skipped(lab):
    loop = """
    batches = iter(DataLoader(Slow(), shuffle=True, num_workers=2))
    for number in range(1000):
        for batch in [next(batches) for _ in range(3)]:
            step(batch)
        time.sleep(1 if number == 1 else 0)
    """
    write(lab, SLOW, loop)
    diagnosis, steps = profile(lab).json["diagnosis"], stored_steps(lab)
    assert {step["batches"] for step in steps[1:]} == {3}
    assert "drain" in [step["after"] for step in steps]
    low, high = diagnosis["td_share_interval"]
    assert 0.5 < low <= diagnosis["td_share"] <= high
    assert diagnosis["td_seconds"] + diagnosis["compute_seconds"] > 0.9 * 0.04 / 2


@pytest.mark.parametrize(
    ("loop", "fault"),
    [
        ("for _ in range(30): step(next(iter(loader)))", "iterator-each-step"),
        ("for batch in itertools.cycle(loader): step(batch)", "cycled-loader"),
    ],
)
def test_a_fault_of_the_loop_is_found_before_the_script_ends(lab, loop, fault):
    body = "import itertools\nloader = DataLoader(Plain(), 200, shuffle=True, num_workers=1)\n"
    write(lab, body, f"{loop}\nprint('the end')\n")
    assert fault in profile(lab).warnings
    assert "the end" not in (lab.path / "imread-results/profile-log.txt").read_text()


def test_a_script_that_leaves_its_loop_early_is_stopped_there(lab):
    loop = """
    for number, batch in enumerate(DataLoader(Plain(), shuffle=True)):
        step(batch)
        if number == 20:
            break
    print("the end")
    """
    write(lab, "", loop)
    assert (profile(lab).json["diagnosis"]["simulated"], len(stored_steps(lab))) == (False, 20)
    assert "the end" not in (lab.path / "imread-results/profile-log.txt").read_text()


NCCL = """
import pathlib, threading
from imread_benchmark.speedups import waits

RANK, queued = int(os.environ["RANK"]), []
counts = np.memmap("counts", np.int64, "r+", shape=2)

class Event:
    '''It passes once every rank has queued the collectives before it.'''
    device = 0

    def __init__(self):
        self.needs, self.time = counts[RANK], time.perf_counter()

    def query(self):
        return counts.min() >= self.needs

    def elapsed_time(self, end):
        return 1000 * (end.time - self.time)

def watchdog():
    while len(queued) < 3 or queued[-1].query() or time.perf_counter() - queued[-1].time < 1:
        time.sleep(0.01)
    os.write(1, b"a collective timed out")
    os.killpg(0, 9)

waits._gpu_event, torch.cuda.is_initialized = Event, lambda: True
torch.cuda.synchronize = threading.Event().wait
threading.Thread(target=watchdog, daemon=True).start()
counts[RANK] = 1
while not counts.min():
    time.sleep(0.01)
for batch in DataLoader(Plain(), shuffle=True):
    step(batch)
    time.sleep(0.03 if RANK else 0.02)
    counts[RANK] += 1
    queued.append(Event())
    while not queued[-5:][0].query():  # the queue is full
        time.sleep(0.001)
"""


def test_no_rank_waits_for_a_queued_collective_or_aborts_the_job(lab):
    write(lab, NCCL, "")
    (lab.path / "counts").write_bytes(bytes(16))
    ranks = f"for n in 0 1; do RANK=$n WORLD_SIZE=2 {sys.executable} train.py & done; wait"
    answer = profile(lab, command=("sh", "-c", ranks)).json
    assert (answer["ranks"], answer["diagnosis"]["bottleneck"]) == (2, False)
    assert "timed out" not in (lab.path / "imread-results/profile-log.txt").read_text()
    wait_until(lambda: not lab.survivors(), 10)


def test_the_diagnosis_comes_before_the_fix_and_survives_an_interruption(lab):
    write(lab, SLOW + "loader = DataLoader(Slow(), shuffle=True)")
    with lab.start("profile", "--", sys.executable, "train.py") as process:
        assert any(line.startswith("Training waits for data") for line in process.stdout)
        assert any("what `apply` would give" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert ("It was interrupted." in process.stdout.read(), process.wait()) == (True, 130)
    page = (lab.path / "imread-results/profile/report.html").read_text()
    assert ("Training waits for data" in page, page.count('class="timeline"')) == (True, 1)
    wait_until(lambda: not lab.survivors(), 10)
