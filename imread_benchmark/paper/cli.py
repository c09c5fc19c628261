"""`publish`: a paper's tables and figures, from bundles alone."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import path_argument, path_option, print_json


def publish(
    spec: Annotated[Path, path_argument("A publication spec.", "SPEC")],
    artifact_root: Annotated[Path, path_option("Where the bundles lie.")],
    output_dir: Annotated[Path, path_option("Where the tables and figures go.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if any output would differ.")
    ] = False,
) -> None:
    """Generate a spec's tables and figures from validated bundles, the same bytes every time."""
    from imread_benchmark.core.errors import BenchmarkError
    from imread_benchmark.evidence.reader import load_root
    from imread_benchmark.evidence.root import ArtifactRoot
    from imread_benchmark.paper.folder import differences, write_folder
    from imread_benchmark.paper.generate import generate
    from imread_benchmark.paper.selection import select
    from imread_benchmark.paper.spec import read_spec

    read, evidence = read_spec(spec), load_root(ArtifactRoot(artifact_root))
    selection = select(read, evidence)
    generated = generate(selection)
    record: dict[str, object] = {
        "output_dir": output_dir,
        "bundle_count": sum(len(panel.bundles) for panel in selection.panels),
        "missing_run_count": sum(len(panel.missing_runs) for panel in selection.panels),
        "files": sorted(generated),
    }
    if not check:
        print_json(record | {"removed": write_folder(output_dir, generated)})
        return
    found = list(differences(output_dir, generated))
    listed = [{"path": path, "cause": cause} for path, cause in found]
    print_json(record | {"current": not found, "differences": listed})
    if found:
        causes = "\nerror: ".join(f"{path}: {cause}" for path, cause in found)
        raise BenchmarkError(causes, "if the change is meant, run the command without --check")
