"""`environment`: frozen environments."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import command_group, path_option, print_json, store_option

app = command_group("Build frozen environments.")


@app.command()
def provision(
    group: Annotated[
        list[str], typer.Option(metavar="EXTRA", help="An extra of pyproject.toml. Repeatable.")
    ],
    runner_revision: Annotated[
        str, typer.Option(metavar="TEXT", help="The source revision to record.")
    ],
    project_root: Annotated[Path, path_option("Where pyproject.toml and uv.lock lie.")],
    cache_root: Annotated[Path, path_option("Each environment gets a folder under this.")],
    python: Annotated[Path | None, path_option("By default, the one that runs this.", "PY")] = None,
    remote_store: Annotated[
        str | None, store_option("Restore the environment from here, or save it here.")
    ] = None,
) -> None:
    """Build or reuse the frozen environment of uv.lock."""
    from imread_benchmark.core.errors import InputError
    from imread_benchmark.core.text import path_text
    from imread_benchmark.environments.project import Project
    from imread_benchmark.environments.provision import Provisioner
    from imread_benchmark.environments.runner import git_revision
    from imread_benchmark.environments.venv import BasePython
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.stores.store import StoreError
    from imread_benchmark.stores.uri import open_store

    if not (revision := path_text(runner_revision).strip()):
        raise InputError("--runner-revision is empty", "give the commit, or any name for it")
    project = Project.read(project_root, group)
    store = None if remote_store is None else open_store(remote_store)
    base = BasePython.find(python)
    with ConsoleProgress() as progress:
        if (git_revision(project_root) or "").endswith("-dirty"):
            revision = revision.removesuffix("-dirty") + "-dirty"
            progress.note(
                f"warning: {project_root} has uncommitted changes, so a new build records the "
                f"revision {revision}; for a paper, commit first"
            )
        found = Provisioner(project, base, revision, cache_root, progress).provide(store)
    print_json(
        {
            "descriptor": found.descriptor_path,
            "python": found.python,
            "environment_id": found.descriptor.environment_id,
            "cache_hit": found.origin != "built",
            "origin": found.origin,
            "cache_key": found.cache_key,
            "revision": found.revision,
        }
    )
    if found.unsaved:
        message = f"the environment works, but was not saved: {found.unsaved.message}"
        raise StoreError(message, found.unsaved.fix)
