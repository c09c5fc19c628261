"""What a one-command job knew and its bundles do not: the report shows it beside them."""

from typing import Literal

from pydantic import Field

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.documents import Command, Document, Id, Record
from imread_benchmark.evidence.support_set import Exclusion


class Step(Record):
    title: str
    text: str


class LayoutChoice(Record):
    audience: str
    eligible: list[Id]
    """The configurations that this audience can read, and that fit on the disk."""
    config_id: Id
    steps: list[Step]


class TrainingNote(Record):
    """In the roots of an earlier `train compare`: the pipelines that its answer compared."""

    present: Id
    rival: Id | None


class JobNote(Document):
    """Stored under its last campaign's ID. It holds words only: no figure is ever read from it."""

    kind: Literal["job"] = "job"
    command: Command
    warnings: list[Advice]
    screened_out: dict[str, str] = Field(default_factory=dict)
    unreadable: list[Exclusion]
    """Files that were left out, where no campaign's record says so."""
    unmeasured_ties: list[str] = Field(default_factory=list)
    recommended_config_id: Id | None = None
    python: str | None = None
    layout_choices: list[LayoutChoice] = Field(default_factory=list)
    choosing: list[Id] = Field(default_factory=list)
    """In the roots of an earlier `train compare`: the campaigns that only chose its pipelines."""
    training: TrainingNote | None = None
