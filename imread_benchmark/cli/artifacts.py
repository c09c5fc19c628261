"""`artifacts`: check stored evidence."""

import typer

from imread_benchmark.cli.shared import RootPath, command_group, print_json

app = command_group("Check stored evidence.")


@app.command()
def validate(artifact_root: RootPath) -> None:
    """Check every bundle: its marker, its hashes, and that its statistics follow."""
    from imread_benchmark.analysis.loader import load_root
    from imread_benchmark.analysis.status import holes
    from imread_benchmark.artifacts.root import ArtifactRoot
    from imread_benchmark.core.errors import BenchmarkError
    from imread_benchmark.report.records import invalid_record

    evidence = load_root(ArtifactRoot(artifact_root))
    status = "invalid" if evidence.invalid else "valid" if evidence.bundles else "empty"
    missing = sum(len(holes(evidence, each)) for each in evidence.campaigns.values())
    print_json(
        {
            "status": status,
            "bundle_count": len(evidence.bundles),
            "invalid": [invalid_record(invalid) for invalid in evidence.invalid],
            "ignored": evidence.ignored,
            "missing_run_count": missing,
        }
    )
    if missing:
        typer.echo(
            f"warning: {missing} planned runs have no valid bundle; see `campaign status`", err=True
        )
    if evidence.invalid:
        causes = "\nerror: ".join(f"{each.path}: {each.cause}" for each in evidence.invalid)
        raise BenchmarkError(
            causes, "run the campaign again to replace its own; move any other away"
        )
    if not evidence.bundles:
        raise BenchmarkError(f"{artifact_root}: holds no bundle", "give the folder that has runs/")
