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
    for each in surveys:
        table.add_row(
            each.name,
            "yes" if each.available else "no",
            each.version or "",
            each.native_codec or "",
            ", ".join(each.formats),
            "settable" if each.thread_control else "default",
            ("yes" if each.fork_safe else "no fork") if "loader-supply" in each.protocols else "no",
        )
    show(console, table)
    if needs := [f"{e.name} ({e.system_library})" for e in surveys if e.system_library]:
        heading(console, f"Need a system library: {', '.join(needs)}")
    for each in surveys:
        if not each.available:
            heading(console, f"{each.name} {each.cause}")
            line(console, f"  {each.fix}")
