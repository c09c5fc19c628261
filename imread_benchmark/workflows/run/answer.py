"""What `run` found."""

from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.status import MissingRun
from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.report.verdict import DecoderChoice
from imread_benchmark.workflows.sampling import Sampled


@dataclass(frozen=True)
class Recommendation:
    choice: DecoderChoice
    claim: str
    python: str


@dataclass
class Answer:
    artifact_root: Path
    report: Path
    worker_python: Path
    sampled: Sampled
    campaign_id: str | None = None
    """Of the last stage."""
    own_warnings: list[Advice] = field(default_factory=list)
    """Those among `warnings` that no bundle can give again."""
    plans: list[Path] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    """Decoders that were not measured at all, and why."""
    screened_out: dict[str, str] = field(default_factory=dict)
    """Decoders that were not measured in the DataLoader, and why."""
    unmeasured_ties: list[str] = field(default_factory=list)
    """Those of them that tied for the fastest decoding."""
    excluded: list[Exclusion] = field(default_factory=list)
    warnings: list[Advice] = field(default_factory=list)
    failed: list[MissingRun] = field(default_factory=list)
    crashed: bool = False
    completed: int = 0
    skipped: int = 0
    recommendation: Recommendation | None = None

    def warn(self, *warnings: Advice) -> None:
        self.warnings += warnings
        self.own_warnings += warnings
