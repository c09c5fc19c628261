"""`doctor`: what on this machine would disturb a measurement."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import AsJson, WorkerPython, path_argument, print_json


def doctor(
    path: Annotated[
        Path | None, path_argument("Images for the A/A. Without it, a built-in sample.", "[PATH]")
    ] = None,
    blocks: Annotated[int, typer.Option(min=2, max=1000, metavar="N", help="Of the A/A.")] = 10,
    no_measure: Annotated[bool, typer.Option("--no-measure", help="Leave out the A/A.")] = False,
    worker_python: WorkerPython = None,
    as_json: AsJson = False,
) -> None:
    """Say what would disturb a measurement here, and measure how small a change can be seen."""
    from imread_benchmark.gate.doctor import measure_noise, observe
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.report.console import heading, line, make_console, paragraph

    with ConsoleProgress() as progress:
        checks = observe(worker_python)
        noise = None if no_measure else measure_noise(path, worker_python, blocks, progress)
    if as_json:
        records = [asdict(check) | {"ok": not check.fix} for check in checks]
        print_json({"checks": records, "noise": noise and asdict(noise)})
        return
    heading(console := make_console(), "This machine")
    for check in checks:
        line(console, f"  {'warn' if check.fix else 'ok':5}{check.name}: {check.seen}")
        if check.fix:
            paragraph(console, check.fix, indent=9)
    if noise:
        heading(console, f"Pillow against itself, in {noise.blocks} blocks")
        paragraph(
            console,
            f"A block's ratio varies by about {noise.block_percent:.1f}%. Four times in five, a "
            f"default gate would tell a change of {noise.detectable_percent:.1f}% from none, and "
            f"call a loss of {noise.caught_percent:.1f}% slower at the default margin. Four times "
            "the blocks halve the first. The noise may differ at another hour.",
        )
