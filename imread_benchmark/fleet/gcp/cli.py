"""`gcp`: run a plan on one-shot VMs, see how they do, and end one."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from imread_benchmark.jobs.arguments import AsJson, command_group, path_option, print_json

app = command_group("Run a plan on one-shot Google Cloud VMs.")

Project = Annotated[
    str | None, typer.Option(metavar="ID", help="By default, that of your credentials.")
]


def _bucket(help_text: str) -> Any:
    return typer.Option(metavar="gs://…", help=help_text)


def _several(values: list[str] | None) -> list[str]:
    return [word for text in values or () for word in text.replace(",", " ").split()]


@app.command()
def launch(
    plan: Annotated[Path, path_option("The plan.", "FILE")],
    dataset_store: Annotated[str, _bucket("Where `dataset publish` put the package.")],
    dataset_descriptor: Annotated[
        str, typer.Option(metavar="KEY", help="The remote_descriptor that it printed.")
    ],
    results_store: Annotated[str, _bucket("Bundles and logs go here, and it resumes from here.")],
    environment_store: Annotated[str, _bucket("The source and the built environments go here.")],
    machine_type: Annotated[
        list[str],
        typer.Option("--machine-type", "--machine-types", metavar="T", help="A VM each; commas."),
    ],
    groups: Annotated[
        list[str], typer.Option(metavar="G", help="Extras of pyproject.toml, with commas.")
    ],
    project: Project = None,
    zone: Annotated[
        list[str] | None,
        typer.Option("--zone", "--zones", metavar="Z", help="Tried first; then its region's."),
    ] = None,
    spot: Annotated[bool, typer.Option("--spot", help="Cheaper, and may be preempted.")] = False,
    boot_disk_gb: Annotated[int, typer.Option(min=10, max=65536, metavar="N")] = 100,
    max_hours: Annotated[
        float | None,
        typer.Option(min=0.01, max=2880, metavar="H", help="By default 1 + 3 times the estimate."),
    ] = None,
    service_account: Annotated[str, typer.Option(metavar="EMAIL", help="The VM's.")] = "default",
    subnetwork: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of the default network.")
    ] = None,
    project_root: Annotated[
        Path | None, path_option("The clone to send. By default, the one that runs this.")
    ] = None,
    download_dir: Annotated[Path, path_option("The artifact root to pull into.")] = Path(
        "gcp-results"
    ),
    keep_on_failure: Annotated[
        bool, typer.Option("--keep-on-failure", help="A VM that fails stays, up to --max-hours.")
    ] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return once they are made.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the request only.")] = False,
) -> None:
    """Run a plan on a VM that removes itself.

    It checks the plan, makes the VM, follows it, and pulls the bundles.
    """
    from imread_benchmark.environments.interpreter import PACKAGE_DIRECTORY
    from imread_benchmark.fleet.gcp import output as gcp_output
    from imread_benchmark.fleet.gcp.machines import check_zone
    from imread_benchmark.fleet.gcp.request import LaunchOptions

    if not _several(machine_type) or math.isnan(max_hours or 0):
        raise typer.BadParameter("name a machine type, and give --max-hours a number")
    options = LaunchOptions(
        plan=plan,
        project_root=project_root or PACKAGE_DIRECTORY.parent,
        groups=_several(groups),
        dataset_store=dataset_store,
        dataset_descriptor=dataset_descriptor,
        results_store=results_store,
        environment_store=environment_store,
        machine_types=_several(machine_type),
        zones=list(map(check_zone, _several(zone))),
        max_hours=max_hours,
        project=project or "",
        spot=spot,
        boot_disk_gb=boot_disk_gb,
        keep_on_failure=keep_on_failure,
        service_account=service_account,
        subnetwork=subnetwork,
    )
    if dry_run:
        gcp_output.show(options)
    else:
        gcp_output.launch(options, None if no_wait else download_dir)


@app.command()
def status(
    project: Project = None,
    results_store: Annotated[str | None, _bucket("Also list its launches that have ended.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the VMs that we labelled, with their progress."""
    from imread_benchmark.fleet.gcp.compute import Compute
    from imread_benchmark.fleet.gcp.status import states
    from imread_benchmark.report.console import line, make_console

    compute = Compute(project)
    found = states(compute, results_store)
    if as_json:
        print_json({"project": compute.project, "launches": list(map(asdict, found))})
        return
    console = make_console()
    for state in found:
        vm = state.instance
        line(console, state.name)
        line(console, f"  VM: {vm.status} in {vm.zone}, made {vm.created}" if vm else "  VM: gone")
        line(console, f"  {state.ending or 'Progress'}: {state.progress}")
    if not any(state.instance for state in found):
        line(console, f"No VM of ours exists in {compute.project}.")


@app.command()
def cancel(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `gcp status` lists it.")],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Delete one of our VMs. The bundles that it sent up stay, and a new launch resumes."""
    from imread_benchmark.fleet.gcp import status as ours
    from imread_benchmark.fleet.gcp.compute import Compute
    from imread_benchmark.fleet.gcp.records import check_name

    check_name(name)
    instance = ours.cancel(Compute(project), name)
    if as_json:
        print_json({"name": name, "zone": instance.zone, "deleted": True})
    else:
        typer.echo(f"Deleted {name} in {instance.zone}.")
