"""Options and output that several commands have in common."""

import inspect
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import MISSING, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.text import printable

OUTPUT_SCHEMA_VERSION = "2.0"


def user_path(text: str) -> Path:
    """A shell leaves `~` alone in `--option=~/x` and within quotes."""
    if not str(text):
        raise typer.BadParameter("the path is empty")
    return Path(os.path.expanduser(text))


def path_option(help_text: str, metavar: str = "DIR", *flags: str) -> Any:
    return typer.Option(*flags, parser=user_path, metavar=metavar, help=help_text)


def path_argument(help_text: str, metavar: str) -> Any:
    return typer.Argument(parser=user_path, metavar=metavar, help=help_text, show_default=False)


def number_option(least: int, most: int, help_text: str) -> Any:
    return typer.Option(min=least, max=most, metavar="N", help=help_text)


def store_option(help_text: str) -> Any:
    return typer.Option(metavar="URI", help=f"{help_text} gs://, file:// or a directory.")


def choice_option(flag: str, valid: Collection[str], help_text: str, metavar: str = "") -> Any:
    def parse(typed: str) -> str:
        if (word := typed.strip().lower()) not in valid:
            raise InputError(f"{flag} {typed}: unknown", suggest(word, valid))
        return word

    return typer.Option(flag, parser=parse, metavar=metavar or "|".join(valid), help=help_text)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take its flags as one dataclass, in the parameter `options`.

    In that parameter's place, typer is shown each `Annotated` field, the inherited ones last.
    """
    own = inspect.signature(command).parameters
    kind, keyword = own["options"].annotation, inspect.Parameter.KEYWORD_ONLY
    declared, flags = {field.name: field for field in fields(kind)}, {}
    for name in (*kind.__annotations__, *declared):
        if get_origin(declared[name].type) is Annotated:
            flag = inspect.signature(kind).parameters[name]
            has_factory = declared[name].default_factory is not MISSING
            flags[name] = flag.replace(default=None) if has_factory else flag

    @wraps(command)
    def call(**given: Any) -> None:
        values = {name: value for name in flags if (value := given.pop(name)) is not None}
        command(options=kind(**values), **given)

    shown = (p for name in own for p in (flags.values() if name == "options" else [own[name]]))
    call.__signature__ = inspect.Signature([p.replace(kind=keyword) for p in shown])  # type: ignore[attr-defined]
    return call


def command_group(help_text: str) -> typer.Typer:
    return typer.Typer(help=help_text, no_args_is_help=True, rich_markup_mode=None)


def _checked_step(step_ms: float | None) -> float | None:
    if step_ms is None:
        return None
    from imread_benchmark.plans.protocols.train_step import MAXIMUM_STEP_MS, MINIMUM_STEP_MS

    if not MINIMUM_STEP_MS <= step_ms <= MAXIMUM_STEP_MS:
        raise typer.BadParameter(f"give {MINIMUM_STEP_MS} to {MAXIMUM_STEP_MS}")
    return step_ms


def _checked_size(gigabytes: float | None) -> float | None:
    if gigabytes is not None and not 0 <= gigabytes <= 10**6:
        raise typer.BadParameter("give 0 or more")
    return gigabytes


StepMs = Annotated[
    float | None,
    typer.Option(
        metavar="MS",
        callback=_checked_step,
        help="Simulate an accelerator: sleep this long a step.",
    ),
]
ExactPixels = Annotated[
    bool,
    typer.Option(
        "--exact-pixels/--accept-other-pixels",
        help="Whether large JPEGs may be decoded at a smaller scale, which changes the pixels.",
    ),
]
Command = Annotated[
    list[str], typer.Argument(metavar="-- COMMAND...", help="As you type it.", show_default=False)
]
CacheGb = Annotated[
    float | None,
    typer.Option(
        metavar="N", callback=_checked_size, help="The cache of decoded images. 0 turns it off."
    ),
]
Seed = Annotated[int, number_option(0, 2**63 - 1, "Draws the sample, and the order of the work.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, not a table.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Print every table, not one screen.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Measure anew; do not resume.")]
Output = Annotated[Path | None, path_option("Where the results go. By default imread-results/.")]
PlanPath = Annotated[Path, path_argument("A plan file.", "PLAN")]
RootPath = Annotated[Path, path_argument("Where the bundles lie.", "ARTIFACT_ROOT")]
ImagesOrSample = Annotated[
    Path | None,
    path_argument(
        "A folder, ZIP, tar, shards or Parquet. Without it, a built-in sample.", "[PATH]"
    ),
]
PackageOverride = Annotated[
    Path | None, path_option("The package.json to use, in place of the plan's.", "FILE")
]
PairedWith = Annotated[Path | None, path_option("The LR images, matched by name.", "LR_PATH")]
Scale = Annotated[int | None, number_option(1, 64, "HR's size over LR's. By default, as found.")]
LrName = Annotated[
    str | None,
    typer.Option(metavar="TEMPLATE", help="LR's name from HR's, as {}x4. By default, as found."),
]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of shards or Parquet with several, as train.")
]
Field = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The image's field or column, if there are several."),
]
WorkerPython = Annotated[
    Path | None,
    path_option("Measure in this Python (3.10 or newer). It needs nothing of ours.", "PY"),
]


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(f"warning: {printable(warning)}", err=True)


def json_text(content: Mapping[str, object]) -> str:
    document = {"schema_version": OUTPUT_SCHEMA_VERSION, **content}
    return json.dumps(document, indent=2, allow_nan=False, default=lambda p: str(p.absolute()))


def print_json(content: Mapping[str, object]) -> None:
    """Paths are printed absolute, so that a script may use them from anywhere."""
    typer.echo(json_text(content))
