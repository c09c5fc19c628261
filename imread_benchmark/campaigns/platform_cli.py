"""`platform`: describe this machine."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import command_group, path_option, print_json

app = command_group("Describe this machine.")


@app.command()
def capture(
    output: Annotated[Path, path_option("The descriptor to write.", "FILE")],
    machine_type: Annotated[str, typer.Option(help="Part of the platform's ID.")] = "local",
    location: Annotated[str, typer.Option(help="Recorded, but not part of the ID.")] = "local",
    cloud_provider: Annotated[str, typer.Option(help="Recorded, as the location is.")] = "local",
) -> None:
    """Describe this machine's CPU, usable cores, quota and memory."""
    from imread_benchmark.environments.platform import capture_platform

    descriptor = capture_platform(machine_type, location, cloud_provider)
    descriptor.write(output)
    print_json({"descriptor": output, "platform_id": descriptor.platform_id})
