"""`dataset publish` and `dataset materialize`."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import path_argument, path_option, print_json, store_option

StoreUri = Annotated[str, store_option("The dataset store, which should be private.")]


def publish(
    package_json: Annotated[Path, path_argument("A package's package.json.", "PACKAGE_JSON")],
    store: StoreUri,
    prefix: Annotated[str, typer.Option(help="The folder within the store.")] = "datasets",
) -> None:
    """Copy a package to a store. The dataset's own terms still apply to the copy."""
    from imread_benchmark.datasets import transfer
    from imread_benchmark.datasets.package import Package
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.stores.uri import open_store

    package, opened = Package.open(package_json), open_store(store)
    with ConsoleProgress() as progress:
        key = transfer.publish(package, opened, prefix, progress)
    print_json(
        {"remote_descriptor": key, "store": opened.uri, "package_id": package.descriptor.package_id}
    )


def materialize(
    remote_descriptor: Annotated[str, typer.Argument(help="As `dataset publish` printed it.")],
    store: StoreUri,
    cache_root: Annotated[Path, path_option("The package goes in packages/ under this.")],
) -> None:
    """Fetch a package from a store, and verify it.

    Nothing is fetched if a sound copy is here.
    """
    from imread_benchmark.datasets import transfer
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.stores.uri import open_store

    opened = open_store(store, must_exist=True)
    with ConsoleProgress() as progress:
        package, hit = transfer.materialize(remote_descriptor, opened, cache_root, progress)
    print_json(
        {"descriptor": package.path, "package_id": package.descriptor.package_id, "cache_hit": hit}
    )
