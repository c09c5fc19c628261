"""What does `StallMeter` cost a step? Exits with 1 at 2 µs or more."""

import sys
import timeit

from imread_benchmark.stalls import StallMeter

STEPS = 1_000_000


def seconds(batches):
    return timeit.timeit("for _ in batches: pass", globals={"batches": batches}, number=1)


costs = sorted(
    1e6 * (seconds(StallMeter(range(STEPS))) - seconds(range(STEPS))) / STEPS for _ in range(5)
)
print(f"{costs[2]:.2f} µs a step ({costs[0]:.2f} to {costs[-1]:.2f} over five rounds)")
sys.exit(int(costs[2] >= 2))
