"""`internal`: what a VM or a node runs for us. No part of the interface."""

from pathlib import Path

import typer

from imread_benchmark.jobs.arguments import command_group

app = command_group("Not for use by hand.")


@app.command()
def prepare_vm(results_store: str, name: str, zone: str, home: Path) -> None:
    from imread_benchmark.fleet.gcp import agent

    agent.prepare_vm(results_store, name, zone, home)


@app.command()
def work_on_vm(results_store: str, name: str, zone: str, home: Path) -> None:
    from imread_benchmark.fleet.gcp import agent

    if not agent.work_on_vm(results_store, name, zone, home).is_sound:
        raise typer.Exit(1)


@app.command()
def describe_node(assignment: Path) -> None:
    from imread_benchmark.fleet.cluster.block import describe

    typer.echo(describe(assignment).to_bytes())


@app.command()
def work_on_node(assignment: Path) -> None:
    from imread_benchmark.fleet.cluster.block import measure
    from imread_benchmark.jobs.progress import ConsoleProgress

    typer.echo(measure(assignment, ConsoleProgress()).to_bytes())
