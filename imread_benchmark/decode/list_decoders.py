"""`list-decoders`."""

from imread_benchmark.jobs.arguments import AsJson, WorkerPython, print_json


def list_decoders(worker_python: WorkerPython = None, as_json: AsJson = False) -> None:
    """Show each decoder's contract, and whether it works here."""
    from imread_benchmark.decode.installed import survey_decoders
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.report.console import heading, line, make_console, print_table
    from imread_benchmark.report.tables import Table

    with ConsoleProgress() as progress:
        progress.stage("trying each decoder")
        surveys = survey_decoders(worker_python)
    if as_json:
        print_json({"decoders": [survey.model_dump() for survey in surveys]})
        return
    console = make_console()
    header = ["decoder", "works", "version", "JPEG codec", "formats", "threads", "DataLoader"]
    rows = []
    for survey in surveys:
        in_dataloader = "no"
        if "loader-supply" in survey.protocols:
            in_dataloader = "yes" if survey.fork_safe else "no fork"
        works, formats = "yes" if survey.available else "no", " ".join(survey.formats)
        library = [survey.version or "", survey.native_codec or ""]
        threads = "settable" if survey.thread_control else "default"
        rows.append([survey.name, works, *library, formats, threads, in_dataloader])
    print_table(console, Table("", header, rows, text_columns=len(header)))
    if needs := [f"{e.name} ({e.system_library})" for e in surveys if e.system_library]:
        heading(console, f"Need a system library: {', '.join(needs)}")
    for survey in surveys:
        if not survey.available:
            heading(console, f"{survey.name} {survey.cause}")
            line(console, f"  {survey.fix}")
