"""What `storage compare` found, and what it recommends."""

from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.selection import Selection
from imread_benchmark.artifacts.job import LayoutChoice
from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.execution.coordinator import Outcome
from imread_benchmark.workflows.crop_sample import Roots, Sample
from imread_benchmark.workflows.storage.steps import Instructions


@dataclass(frozen=True)
class Recommendation:
    audience: str
    eligible: list[str]
    selection: Selection
    application: Instructions

    def note(self) -> LayoutChoice:
        return LayoutChoice(
            audience=self.audience,
            eligible=self.eligible,
            config_id=self.selection.chosen.config.config_id,
            steps=self.application.steps(),
        )


@dataclass
class Answer:
    artifact_root: Path
    report: Path
    plan: Path
    roots: list[Roots]
    is_exercise: bool
    sample: Sample
    outcome: Outcome
    rows: list[Row]
    projection: float | None
    excluded: list[Exclusion]
    warnings: list[Advice]
    recommendations: list[Recommendation] = field(default_factory=list)
    """The one to follow, then the best for the other audience if that is another layout."""
