"""What a one-command job knew and its bundles do not: the report shows it beside them."""

from typing import Literal

from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.documents import Document, Id


class JobNote(Document):
    """Stored under its last campaign's ID. It holds words only: no figure is ever read from it."""

    kind: Literal["job"] = "job"
    command: list[str]
    warnings: list[Advice]
    screened_out: dict[str, str]
    unreadable: list[Exclusion]
    """Files that never got into the sample."""
    unmeasured_ties: list[str]
    recommended_config_id: Id | None
    python: str | None
