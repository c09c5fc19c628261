"""`artifacts`: check stored evidence, and fetch it from a store."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.jobs.arguments import RootPath, command_group, path_option, print_json, warn

app = command_group("Check and fetch stored evidence.")


@app.command()
def validate(artifact_root: RootPath) -> None:
    """Check every bundle's marker, hashes and statistics."""
    from imread_benchmark.evidence.reader import check_valid, load_root, unplanned
    from imread_benchmark.evidence.root import ArtifactRoot
    from imread_benchmark.evidence.status import missing_count
    from imread_benchmark.report.records import invalid_record

    evidence = load_root(ArtifactRoot(artifact_root))
    status = "invalid" if evidence.invalid else "valid" if evidence.bundles else "empty"
    missing = missing_count(evidence)
    print_json(
        {
            "status": status,
            "bundle_count": len(evidence.bundles),
            "invalid": [invalid_record(invalid) for invalid in evidence.invalid],
            "ignored": evidence.ignored,
            "missing_run_count": missing,
            "unplanned_bundle_count": len(unplanned(evidence)),
        }
    )
    _warn_of_missing(missing)
    if unplanned(evidence):
        message = "campaigns/ lacks the record of some bundles, so missing runs cannot be counted"
        warn([f"{message}; see `campaign status`"])
    check_valid(evidence)
    if not evidence.bundles:
        raise BenchmarkError(f"{artifact_root}: holds no bundle", "give the folder that has runs/")


@app.command()
def pull(
    uri: Annotated[str, typer.Argument(metavar="URI", help="A campaign's --remote-store.")],
    output_root: Annotated[Path, path_option("The artifact root to fill.")],
) -> None:
    """Fetch every valid bundle of a store.

    Each comes with its support set and campaign record.
    """
    from imread_benchmark.evidence.status import missing_count
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.measure.mirror import rivalry_text
    from imread_benchmark.measure.pull import pull as pull_store
    from imread_benchmark.stores.uri import open_store

    store = open_store(uri, must_exist=True)
    with ConsoleProgress() as progress:
        pulled = pull_store(store, output_root, progress)
    missing = missing_count(pulled.evidence)
    print_json(
        {
            "bundle_count": pulled.bundle_count,
            "new_bundle_count": pulled.new_count,
            "artifact_root": output_root,
            "missing_run_count": missing,
            "damaged": pulled.damaged,
            "rival_run_keys": pulled.rivals,
        }
    )
    _warn_of_missing(missing)
    if pulled.rivals:
        warn([rivalry_text(len(pulled.rivals))])
    if pulled.damaged:
        fix = "the rest was pulled; run the campaign again with --remote-store to supersede these"
        raise BenchmarkError("\nerror: ".join(pulled.damaged), fix)


def _warn_of_missing(count: int) -> None:
    if count:
        warn([f"{count} planned runs have no valid bundle; see `campaign status`"])
