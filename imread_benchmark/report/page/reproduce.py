"""The plan and the commands that measure a campaign again."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core.text import path_text
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.plans.expansion import matrix_of
from imread_benchmark.plans.protocols.registry import PROTOCOLS
from imread_benchmark.plans.schema import (
    DatasetSection,
    ExecutionSection,
    MeasurementSection,
    PlanFile,
)
from imread_benchmark.plans.writer import plan_text

_AGAIN = "measured-again"


@dataclass(frozen=True)
class Rerun:
    file_name: str
    plan: str
    commands: list[str]
    package_is_here: bool


def campaign_rerun(root: ArtifactRoot, record: CampaignRecord) -> Rerun | None:
    """The plan has the record's own ID. None for a later release's protocol, or a script's."""
    configs = [run.config for run in record.runs if run.block == 0]
    if any(config.protocol_id not in PROTOCOLS or config.script for config in configs):
        return None
    file = PlanFile(
        experiment_name=record.experiment_name,
        seed=record.seed,
        repetitions=record.repetitions,
        dataset=DatasetSection(**dict(record.dataset)),
        environments={c.environment: "PATH/TO/python" for c in configs if c.environment} or None,
        matrix=matrix_of(configs),
        measurement=MeasurementSection(**dict(record.measurement)),
        execution=ExecutionSection(start=record.start),
    )
    name = f"plan-{record.plan_id[:8]}.yaml"
    package = Path("packages", record.dataset.package_id, "package.json")
    here = (root.path / package).is_file()
    commands = []
    if record.measurement.support_set_id:
        sets = path_text(root.support_set("any").parent.absolute())
        commands += [["mkdir", "-p", f"{_AGAIN}/support"], ["cp", "-R", sets, f"{_AGAIN}/support"]]
    descriptor = path_text(root.path.absolute() / package if here else "data" / package)
    flags = ["--package-descriptor", descriptor, "--artifact-root", _AGAIN]
    commands.append(["imread-benchmark", "campaign", "run", name, *flags])
    return Rerun(name, plan_text(file), list(map(shlex.join, commands)), here)
