"""`plan`: fill a template, check a plan, list its runs, write its later stages."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imread_benchmark.jobs.arguments import (
    PackageOverride,
    PlanPath,
    command_group,
    json_text,
    path_argument,
    path_option,
    print_json,
    warn,
)

if TYPE_CHECKING:
    from imread_benchmark.plans.plan import Plan

app = command_group("Make, check and expand plans.")

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a plan with another ID.")]


@app.command()
def instantiate(
    template: Annotated[Path, path_argument("A plan with placeholders.", "TEMPLATE")],
    package_descriptor: Annotated[Path, path_option("The package's package.json.", "FILE")],
    output_dir: Annotated[Path, path_option("Each plan goes here, as WORKLOAD.yaml.")],
    workload: Annotated[
        list[str] | None, typer.Option(help="Repeatable. By default, every workload.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fill a template, with one plan for each workload."""
    from imread_benchmark.datasets.package import Package
    from imread_benchmark.plans import writer

    package = Package.open(package_descriptor)
    plans = writer.instantiate(template, package, workload or [], output_dir, overwrite=overwrite)
    warn(warning for plan in plans for warning in plan.warnings)
    print_json({"plans": [_plan_record(plan) for plan in plans]})


@app.command()
def validate(plan: PlanPath, package_descriptor: PackageOverride = None) -> None:
    """Check a plan, and that it fits its package."""
    from imread_benchmark.plans.reader import read_plan

    read = read_plan(plan, package_descriptor)
    warn(read.warnings)
    print_json({"plan_id": read.identity.plan_id, "run_count_per_platform": read.run_count})


@app.command()
def expand(
    plan: PlanPath,
    output: Annotated[Path, path_option("The JSON file to write.", "FILE")],
    package_descriptor: PackageOverride = None,
) -> None:
    """Write a plan's runs, in the order that they are made."""
    from imread_benchmark.core.errors import InputError
    from imread_benchmark.core.files import write_atomic
    from imread_benchmark.plans.reader import read_plan
    from imread_benchmark.report.records import config_record

    read = read_plan(plan, package_descriptor)
    warn(read.warnings)
    if output.exists() and output.samefile(plan):
        raise InputError(f"{output}: would replace the plan", "give another --output")
    runs = [
        {"block": block, "position": position, **config_record(config)}
        for block, position, config in read.expand()
    ]
    write_atomic(
        output, json_text({"plan_id": read.identity.plan_id, "runs": runs}).encode() + b"\n"
    )
    print_json({"output": output, "plan_id": read.identity.plan_id, "run_count": len(runs)})


@app.command()
def follow_up(
    plan: PlanPath,
    artifact_root: Annotated[Path, path_option("Where the plan's bundles lie.")],
    output_dir: Annotated[Path, path_option("A plan for each platform and stage goes here.")],
    package_descriptor: PackageOverride = None,
    allow_incomplete: Annotated[
        bool, typer.Option("--allow-incomplete", help="Leave out the cells that lack runs.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Derive the 12-worker stage from the bundles.

    Once that has run, it derives the 16-worker stage.
    """
    from imread_benchmark.campaigns.follow_up import FollowUp
    from imread_benchmark.evidence.reader import load_root
    from imread_benchmark.evidence.root import ArtifactRoot
    from imread_benchmark.plans.reader import read_plan

    read = read_plan(plan, package_descriptor)
    evidence = load_root(ArtifactRoot(artifact_root))
    job = FollowUp(evidence, allow_incomplete, output_dir, overwrite)
    job.derive(read)
    plans = [
        {
            **_plan_record(stage.plan),
            "workers": stage.workers,
            "cells": [
                {"decoder": config.decoder, "threads": config.threads or "default"}
                for config in stage.cells
            ],
            "platform_id": stage.platform.platform_id,
            "machine_type": stage.platform.machine_type,
            "environment_id": stage.environment_id,
            "complete": stage.complete,
        }
        for stage in job.stages
    ]
    print_json({"plans": plans, "warnings": job.warnings})
    warn(job.warnings)
    if not job.warnings and all(stage.complete for stage in job.stages):
        typer.echo("nothing more to run: no cell earns a further stage", err=True)


def _plan_record(plan: "Plan") -> dict[str, object]:
    return {
        "path": plan.path,
        "workload_id": plan.dataset.workload_id,
        "plan_id": plan.identity.plan_id,
        "run_count": plan.run_count,
    }
