"""Does `profile` find a wait that arithmetic gives? `python benchmarks/known_waits.py [SECONDS]`.

Loading and the step are sleeps, so that 16 workers need no 16 cores, and the slow loops can be
profiled at once. SECONDS leaves out longer steps. Exits with 1 if a share is over 5 points off.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

PROFILE = [sys.executable, "-m", "imread_benchmark.cli", "profile", "--json", "--no-search"]
LOOP = """
import sys, time, torch
workers, load, step, start = map(float, sys.argv[1:])

class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        return time.sleep(load / size) or index

size = max(1, round(load / 0.05))
weight, slow = torch.ones(1, requires_grad=True), {0: start, 2: start}
# No tensor is sent: receiving one takes 2 ms, a real wait that the arithmetic lacks.
loader = torch.utils.data.DataLoader(Slow(), size, num_workers=int(workers), collate_fn=len)
for number, _ in enumerate(loader):
    end = time.perf_counter() + step + slow.get(number, 0)
    weight.backward()
    time.sleep(max(end - time.perf_counter(), 0))
"""
LOOPS = [  # workers, a step's seconds, the share, and the seconds of each of two compilations
    *((workers, 3, share, 0) for workers, share in ((16, 0.15), (8, 0), (2, 0.5), (0, 0.2))),
    *((workers, 0.1, 0.2, 7) for workers in (2, 8, 16)),
    *((workers, step, 0.5, 0) for workers in (0, 1, 16) for step in (0.005, 0.1)),
    *((workers, 0.02, 0, 0) for workers in (2, 16)),
]


def error(loop):
    workers, step, share, start = loop
    load = step / (1 - share) * (workers or share) * (1 if share else 0.5)
    command, began = [sys.executable, "-c", LOOP, workers, load, step, start], time.monotonic()
    with TemporaryDirectory() as output:
        words = [*PROFILE, f"--output={output}", "--", *map(str, command)]
        answer = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
    found = answer["diagnosis"]["td_share"]
    what = f"{workers} workers, steps of {step} s{', compiled' if start else ''}"
    print(f"{what}: {found:.1%} for {share:.0%}, in {time.monotonic() - began:.0f} s", flush=True)
    return abs(found - share)


chosen = [loop for loop in LOOPS if loop[1] < float(*sys.argv[1:] or ["inf"])]
with ThreadPoolExecutor() as pool:
    errors = [*pool.map(error, (loop for loop in chosen if loop[1] > 1))]
errors += map(error, (loop for loop in chosen if loop[1] < 1))
sys.exit(int(max(errors) > 0.05))
