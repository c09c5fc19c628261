"""`cluster`: a Dask scheduler, and quiet workers for it."""

import os
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.fleet.cluster import serve
from imread_benchmark.jobs.arguments import command_group, path_option, print_json, warn

app = command_group("Start a Dask cluster for `campaign run --scheduler`.")

Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Listen here. Others reach only a non-loopback one.")
]


@app.command()
def scheduler(
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 for any.")] = 8786,
) -> None:
    """Run a scheduler until it is interrupted. It prints its address."""
    _prepare(host)
    serve.serve_scheduler(host, port, _announce)


@app.command()
def worker(
    address: Annotated[str, typer.Argument(metavar="SCHEDULER", help="Such as tcp://HOST:8786.")],
    host: Host = "127.0.0.1",
    work_dir: Annotated[
        Path | None, path_option("For datasets and bundles. By default, under ~/.cache.")
    ] = None,
    machine_type: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Names this kind of node in tables.")
    ] = None,
) -> None:
    """Run a worker that uses next to no CPU while a block is timed."""
    from imread_benchmark.fleet.cluster import node

    serve.check_address(address)
    _prepare(host)
    given = {node.HOME: work_dir and str(work_dir.absolute()), node.MACHINE_TYPE: machine_type}
    os.environ.update({name: value for name, value in given.items() if value})
    serve.serve_worker(address, host, str(node.node_home()), _announce)


@app.command()
def settings() -> None:
    """Print the Dask settings of a quiet worker.

    They are for a worker that is started in another way.
    """
    import yaml

    serve.require_dask()
    import dask

    dask.config.set(serve.QUIET, config=(nested := dict[str, object]()))
    typer.echo(yaml.safe_dump(nested), nl=False)


def _prepare(host: str) -> None:
    serve.require_dask()
    if serve.is_exposed(host):
        warn([f"without TLS, whoever can reach {host} can run any code as you"])


def _announce(address: str) -> None:
    print_json({"address": address})
