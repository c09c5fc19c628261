"""The program: its commands, its signals, and the one place where errors become exit statuses."""

import contextlib
import errno
import gc
import signal
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from imread_benchmark import __version__
from imread_benchmark.campaigns import artifacts_cli, environment_cli, plan_cli, platform_cli
from imread_benchmark.campaigns.cli import app as campaign
from imread_benchmark.cli.report import report
from imread_benchmark.cli.schemas import schemas
from imread_benchmark.cli.streams import outlive_readers
from imread_benchmark.core.errors import BenchmarkError, InputError, InterruptError
from imread_benchmark.core.secrets import masked
from imread_benchmark.core.text import printable
from imread_benchmark.decode.cli import run
from imread_benchmark.decode.list_decoders import list_decoders
from imread_benchmark.fleet import internal
from imread_benchmark.fleet.cluster.cli import app as cluster
from imread_benchmark.fleet.gcp.cli import app as gcp
from imread_benchmark.gate.cli import GateCommand, compare, gate
from imread_benchmark.gate.doctor_cli import doctor
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.paper.cli import publish
from imread_benchmark.prepare.cli import app as dataset
from imread_benchmark.profile.apply import apply
from imread_benchmark.profile.cli import profile
from imread_benchmark.profile.train.cli import app as train
from imread_benchmark.storage.cli import app as storage
from imread_benchmark.worker import pauses

_OPEN_FILES = 65536
_CURES = {
    errno.ENOSPC: "free some disk space",
    errno.EDQUOT: "free some of your disk quota",
    errno.EFBIG: "raise the limit on file size (`ulimit -f`)",
    errno.EROFS: "give a directory that can be written to",
    errno.EACCES: "give a path that you may use, or change its permissions",
    errno.EMFILE: "raise `ulimit -n`",
    errno.ENOMEM: "free some memory",
    errno.EEXIST: "a file is in the way: move it or give another path",
    errno.ENOTDIR: "a file is in the way: move it or give another path",
    errno.EISDIR: "give the path of a file",
}

_HEADINGS = {
    "To train faster": {
        "apply": "Run your training command faster, with the same batches.",
        "profile": "Say whether your script waits for data, and why.",
        "train": "Profile ImageNet's recipe on your images.",
    },
    "To choose a decoder and a storage layout": {
        "run": "Find the fastest decoder and worker count.",
        "storage": "Find the fastest way to store your images.",
        "dataset": "Inspect, check, convert and package images.",
        "list-decoders": "List the decoders, and which of them work.",
        "doctor": "Say what would disturb a measurement here.",
        "report": "Make one HTML page of stored results.",
    },
    "To check speed in CI": {
        "gate": "Fail if a candidate is slower than its baseline.",
        "compare": "Compare two sets of stored results.",
    },
    "For a paper": {
        "plan": "Write, check and expand a plan.",
        "campaign": "Run a plan, and see how far it has got.",
        "publish": "Make a paper's tables and figures.",
        "artifacts": "Validate results, or fetch them from a store.",
        "schemas": "Write JSON Schemas for your editor.",
    },
    "To measure on other machines": {
        "gcp": "Run a plan on Google Cloud VMs.",
        "cluster": "Start a Dask scheduler and its workers.",
        "environment": "Freeze a Python environment, or restore one.",
        "platform": "Describe this machine.",
    },
}


class _Program(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, summaries in _HEADINGS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:13}", text) for name, text in summaries.items()])


app = typer.Typer(
    cls=_Program, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for _command in (apply, profile):
    app.command(context_settings={"allow_interspersed_args": False})(_command)
for _other in (run, list_decoders, doctor, compare, report, publish, schemas):
    app.command()(_other)
app.command(cls=GateCommand)(gate)
app.add_typer(storage, name="storage")
app.add_typer(train, name="train")
app.add_typer(dataset, name="dataset")
app.add_typer(plan_cli.app, name="plan")
app.add_typer(platform_cli.app, name="platform")
app.add_typer(environment_cli.app, name="environment")
app.add_typer(campaign, name="campaign")
app.add_typer(artifacts_cli.app, name="artifacts")
app.add_typer(gcp, name="gcp")
app.add_typer(cluster, name="cluster")
app.add_typer(internal.app, name="internal", hidden=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"imread-benchmark {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure how your training loads its images, and make that faster."""


def _interrupt(_number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt


def _allow_more_open_files() -> None:
    """The usual soft limit of 1,024 is too low for many workers, and ours to raise."""
    import resource  # not on Windows

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):  # macOS may have a lower limit of its own
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def main() -> None:
    if sys.platform == "win32":  # evidence rests on POSIX's process groups, locks and renames
        _fail(InputError("this program does not run on Windows", "run it under WSL"))
    # Bundles and index entries live as long as we do. By default, they are scanned over and over.
    gc.set_threshold(500_000)
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _interrupt)
    pauses.watch()
    outlive_readers()
    _allow_more_open_files()
    try:
        app(prog_name="imread-benchmark")
    except BenchmarkError as error:
        _fail(error)
    except LayoutError as error:
        _fail(InputError(error.message, error.fix))
    except MemoryError:
        _fail(BenchmarkError("out of memory", "free some, and run the command again"))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        cure = _CURES.get(error.errno or 0, "check the path")
        _fail(BenchmarkError(f"{where}{error.strerror or error}", f"{cure}, and run this again"))
    except SystemExit as error:
        if error.code == InterruptError.exit_status:  # typer's answer to KeyboardInterrupt
            _fail(InterruptError("interrupted"))
        raise


def _fail(error: BenchmarkError) -> NoReturn:
    with contextlib.suppress(OSError):  # after a hang-up there is no terminal to write to
        prefix = "" if isinstance(error, InterruptError) else "error: "
        print(prefix + "\n".join(map(printable, masked(str(error)).split("\n"))), file=sys.stderr)
    sys.exit(error.exit_status)
