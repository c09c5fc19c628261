"""Is a candidate worse than its baseline? The one rule of `gate` and `compare`."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from imread_benchmark.core.advice import Advice
from imread_benchmark.environments.environment import BUILD, EnvironmentDescriptor
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.statistics import ALPHA, Ratio, smallest_gap
from imread_benchmark.plans.schema import MAXIMUM_REPETITIONS

GATE_BLOCKS = 10
GATE_LOOK = 5
"""A default gate ends after this many blocks, if it has a verdict at the look's stricter level."""

Outcome = Literal["regression", "not-comparable", "inconclusive", "pass"]
EXIT_STATUSES: dict[Outcome, int] = {
    "regression": 1,
    "not-comparable": 4,
    "inconclusive": 3,
    "pass": 0,
}
"""The first that any cell has is the outcome of all."""
_OUTCOMES: dict[str, Outcome] = {
    "faster": "pass",
    "equivalent": "pass",
    "inconclusive": "inconclusive",
    "not-comparable": "not-comparable",
}


class Fault(NamedTuple):
    """Why two sides have no ratio."""

    kind: Literal["fewer-files", "other-pixels", "failed", "not-comparable"]
    cause: str


@dataclass(frozen=True)
class Timing:
    baseline: Cell
    candidate: Cell
    ratio: Ratio

    @property
    def blocks(self) -> int:
        return min(len(self.baseline.blocks), len(self.candidate.blocks))

    @property
    def noise(self) -> float | None:
        """The standard deviation of one block's log ratio."""
        error = self.ratio.standard_error
        return None if error is None else error * math.sqrt(self.blocks)


@dataclass(frozen=True)
class Judged:
    subject: str
    verdict: str
    timing: Timing | None = None
    cause: str | None = None
    blocks_needed: int | None = None
    """For an inconclusive one, unless it lies too near the margin for any gate."""


@dataclass
class Judgement:
    margin_percent: float
    found: dict[str, Timing | Fault] = field(default_factory=dict)
    """By subject. Whole before `cells` is read."""
    differences: list[str] = field(default_factory=list)
    warnings: list[Advice] = field(default_factory=list)

    @property
    def alpha(self) -> float:
        """Bonferroni's, so that all intervals hold together 95 times in 100."""
        return ALPHA / max(1, sum(isinstance(found, Timing) for found in self.found.values()))

    @cached_property
    def cells(self) -> list[Judged]:
        return [self._judge(subject, found) for subject, found in self.found.items()]

    @property
    def outcome(self) -> Outcome:
        outcomes = {_OUTCOMES.get(cell.verdict, "regression") for cell in self.cells}
        return next((worst for worst in EXIT_STATUSES if worst in outcomes), "not-comparable")

    def note_differences(self, old: EnvironmentDescriptor, new: EnvironmentDescriptor) -> None:
        before, after = old.projection(), new.projection()
        versions = [(side.python_version, side.distributions) for side in (old, new)]
        tells_builds = old.builds and new.builds and versions[0] == versions[1]
        for key in sorted(key for key in before | after if tells_builds or BUILD not in key):
            text = f"{key}: {before.get(key) or 'none'} to {after.get(key) or 'none'}"
            if before.get(key) != after.get(key) and text not in self.differences:
                self.differences.append(text)

    def _judge(self, subject: str, found: Timing | Fault) -> Judged:
        if isinstance(found, Fault):
            return Judged(subject, found.kind, cause=found.cause)
        alpha = self.alpha * (found.ratio.alpha / ALPHA)  # less, after a look
        timing = replace(found, ratio=replace(found.ratio, alpha=alpha))
        verdict = timing.ratio.verdict(self.margin_percent) or "inconclusive"
        needed = self._blocks_needed(timing) if verdict == "inconclusive" else None
        return Judged(subject, verdict, timing, blocks_needed=needed)

    def _blocks_needed(self, timing: Timing) -> int | None:
        """If the ratio and the noise are what they seemed."""
        if (noise := timing.noise) is None:
            return GATE_BLOCKS
        edges = (math.log1p(sign * self.margin_percent / 100) for sign in (-1, 1))
        gap = min(abs(timing.ratio.log_mean - edge) for edge in edges)
        counts = range(max(timing.blocks + 1, GATE_BLOCKS), MAXIMUM_REPETITIONS + 1)
        first = bisect_left(counts, True, key=lambda n: smallest_gap(noise, n, self.alpha) < gap)
        return counts[first] if first < len(counts) else None
