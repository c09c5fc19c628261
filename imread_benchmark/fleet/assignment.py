"""What another machine is asked to measure, and what it answers. Both travel as JSON."""

from typing import Literal

from pydantic import Field

from imread_benchmark.core.documents import Document, Id
from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.evidence.campaign import Failure
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.writer import plan_text


class Assignment(Document):
    kind: Literal["assignment"] = "assignment"
    plan: str
    """The text of the plan, with every value written out."""
    dataset_store: str
    dataset_descriptor: str
    results_store: str
    runner_revision: str | None
    worker_python: str | None = None
    block: int | None = None
    """None for all of them."""


def travelling_plan(plan: Plan) -> str:
    """The text for an assignment. Other machines have neither our paths nor our folder."""
    for name in plan.file.matrix.decoders:
        if (adapter := load_adapter(name)).environment or adapter.is_function:
            fix = "install it as an adapter in every machine's one environment, or run it here"
            raise InputError(f"{plan.path}: {name} exists only on this machine", fix)
    return plan_text(plan.file)


class Result(Document):
    kind: Literal["result"] = "result"
    campaign_id: Id
    completed: int
    skipped: int
    failures: dict[Id, Failure] = Field(default_factory=dict)
    """By run key."""
    crashes: int
    """In the audits."""

    @property
    def is_sound(self) -> bool:
        return not (self.failures or self.crashes)

    def record_failures(self, root: ArtifactRoot) -> None:
        for run_key, failure in self.failures.items():
            if not (root.runs / run_key).is_dir():
                failure.write(root.failure(run_key))
