"""The program: its commands, its signals, and the one place where errors become exit statuses."""

import contextlib
import errno
import gc
import signal
import sys
from typing import Annotated, NoReturn

import typer

from imread_benchmark import __version__
from imread_benchmark.cli import (
    apply,
    artifacts,
    campaign,
    cluster,
    dataset,
    decoders,
    doctor,
    environment,
    gate,
    gcp,
    internal,
    plan,
    platform,
    profile,
    publish,
    report,
    run,
    schemas,
    storage,
    train,
)
from imread_benchmark.cli.streams import outlive_readers
from imread_benchmark.core.errors import BenchmarkError, InputError, InterruptError
from imread_benchmark.core.secrets import masked
from imread_benchmark.core.text import printable
from imread_benchmark.layouts.errors import LayoutError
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

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("profile", context_settings={"allow_interspersed_args": False})(profile.profile)
app.command("apply", context_settings={"allow_interspersed_args": False})(apply.apply)
app.command("run")(run.run)
app.command("list-decoders")(decoders.list_decoders)
app.command("doctor")(doctor.doctor)
app.command("gate", cls=gate.GateCommand)(gate.gate)
app.command("compare")(gate.compare)
app.command("report")(report.report)
app.command("publish")(publish.publish)
app.command("schemas")(schemas.schemas)
app.add_typer(storage.app, name="storage")
app.add_typer(train.app, name="train")
app.add_typer(dataset.app, name="dataset")
app.add_typer(plan.app, name="plan")
app.add_typer(platform.app, name="platform")
app.add_typer(environment.app, name="environment")
app.add_typer(campaign.app, name="campaign")
app.add_typer(artifacts.app, name="artifacts")
app.add_typer(gcp.app, name="gcp")
app.add_typer(cluster.app, name="cluster")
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
    """Choose a JPEG decoder, a worker count and a storage layout, on your images and machine."""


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
