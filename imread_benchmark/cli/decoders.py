"""`list-decoders`."""

from imread_benchmark.cli.shared import AsJson, WorkerPython, print_json


def list_decoders(worker_python: WorkerPython = None, as_json: AsJson = False) -> None:
    """Show each decoder's contract, and whether it works here."""
    from imread_benchmark.cli.progress import ConsoleProgress
    from imread_benchmark.report.console import heading, line, make_console, make_table, show
    from imread_benchmark.workflows.decoders import survey_decoders

    with ConsoleProgress() as progress:
        progress.stage("trying each decoder")
        surveys = survey_decoders(worker_python)
    if as_json:
        print_json({"decoders": [survey.model_dump() for survey in surveys]})
        return
    console = make_console()
    table = make_table(
        "decoder", "works", "version", "JPEG codec", "formats", "threads", "DataLoader"
    )
    for survey in surveys:
        in_dataloader = "no"
        if "loader-supply" in survey.protocols:
            in_dataloader = "yes" if survey.fork_safe else "no fork"
        table.add_row(
            survey.name,
            "yes" if survey.available else "no",
            survey.version or "",
            survey.native_codec or "",
            ", ".join(survey.formats),
            "settable" if survey.thread_control else "default",
            in_dataloader,
        )
    show(console, table)
    if needs := [f"{e.name} ({e.system_library})" for e in surveys if e.system_library]:
        heading(console, f"Need a system library: {', '.join(needs)}")
    for survey in surveys:
        if not survey.available:
            heading(console, f"{survey.name} {survey.cause}")
            line(console, f"  {survey.fix}")
