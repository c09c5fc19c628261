"""`report`: one HTML page."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import AsJson, RootPath, path_option, print_json


def report(
    artifact_root: RootPath,
    output: Annotated[
        Path | None, path_option("By default, report.html in the artifact root.", "FILE")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one self-contained HTML page: the answer, and all that it rests on."""
    from imread_benchmark.core.errors import InputError
    from imread_benchmark.core.files import write_atomic
    from imread_benchmark.core.text import path_text, plural, printable
    from imread_benchmark.evidence.reader import check_not_empty, load_root
    from imread_benchmark.evidence.root import ArtifactRoot
    from imread_benchmark.evidence.status import missing_count
    from imread_benchmark.profile.note import load_profile
    from imread_benchmark.profile.page import render_profile
    from imread_benchmark.report.page.render import render_page

    root = ArtifactRoot(artifact_root)
    if output is None:
        root.check_report_is_ours()
    output = output or root.report
    if output.suffix.lower() not in (".html", ".htm"):  # so that a slip replaces no evidence
        raise InputError(
            f"{output}: not the name of a page", "give --output a name ending in .html"
        )
    evidence = load_root(root)
    if not (profiled := load_profile(evidence)):
        check_not_empty(evidence)
    write_atomic(output, render_profile(evidence, profiled) if profiled else render_page(evidence))
    counts = {"missing run": missing_count(evidence), "invalid bundle": len(evidence.invalid)}
    if flaws := [plural(count, noun) for noun, count in counts.items() if count]:
        typer.echo(f"warning: the page shows {' and '.join(flaws)}", err=True)
    if as_json:
        totals = {f"{noun.replace(' ', '_')}_count": count for noun, count in counts.items()}
        print_json({"output": output, "bundle_count": len(evidence.bundles), **totals})
    else:
        typer.echo(printable(path_text(output)))
