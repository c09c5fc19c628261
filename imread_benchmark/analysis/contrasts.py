"""Contrasts between the workloads of a controlled package, one factor at a time."""

from dataclasses import dataclass

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.statistics import Ratio, unpaired_ratio


@dataclass(frozen=True)
class Arm:
    """A configuration on one workload, and the baseline beside it."""

    cell: Cell
    baseline: Cell | None

    @property
    def rates(self) -> list[float]:
        return self.cell.rates(sorted(self.cell.blocks))

    @property
    def advantages(self) -> list[float]:
        """Its ratio to the baseline in each block that pairs them."""
        if self.baseline is None or self.baseline is self.cell:
            return []
        blocks = self.cell.pairs(self.baseline)
        pairs = zip(self.cell.rates(blocks), self.baseline.rates(blocks), strict=True)
        return [rate / base for rate, base in pairs]


def rate_contrast(treated: Arm, reference: Arm) -> Ratio:
    """Workloads are campaigns of their own, so no block pairs them: drift counts as effect."""
    return unpaired_ratio(treated.rates, reference.rates)


def advantage_contrast(treated: Arm, reference: Arm) -> Ratio | None:
    """How the ratio to the baseline changes. Drift that slows both alike cancels in this one."""
    ours, theirs = treated.advantages, reference.advantages
    return unpaired_ratio(ours, theirs) if ours and theirs else None
