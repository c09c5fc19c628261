"""What `train compare` found."""

from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.analysis.training import Finding
from imread_benchmark.artifacts.job import TrainingNote
from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.execution.coordinator import Outcome
from imread_benchmark.workflows.crop_sample import Sample


@dataclass(frozen=True)
class Stage:
    name: str
    plan: Path
    outcome: Outcome


@dataclass
class Answer:
    artifact_root: Path
    report: Path
    source: Path
    sample: Sample
    excluded: list[Exclusion]
    own_warnings: list[Advice]
    """Those that no bundle can give again."""
    stages: list[Stage] = field(default_factory=list)
    tried_workers: list[int] = field(default_factory=list)
    fewest_workers: int | None = None
    finding: Finding | None = None
    """From the last stage alone. None if the runs that it needs failed."""
    module: Path | None = None
    python: str | None = None
    warnings: list[Advice] = field(default_factory=list)

    @property
    def outcomes(self) -> list[Outcome]:
        return [stage.outcome for stage in self.stages]

    @property
    def note(self) -> TrainingNote | None:
        if (finding := self.finding) is None:
            return None
        return TrainingNote(
            present=finding.present.cell.config.config_id,
            rival=finding.rival.cell.config.config_id if finding.rival else None,
            tried_workers=self.tried_workers,
            fewest_workers=self.fewest_workers,
            is_complete=not any(outcome.failed for outcome in self.outcomes),
        )
