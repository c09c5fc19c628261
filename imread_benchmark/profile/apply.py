"""`apply`: run a training command with faster image loading, and the same batches."""

import contextlib
import os
import signal
import sys
from pathlib import Path
from subprocess import SubprocessError
from typing import Annotated

from imread_benchmark.jobs.arguments import CacheGb, Command, ExactPixels, path_option, warn


def apply(
    command: Command,
    cache_gb: CacheGb = None,
    exact_pixels: ExactPixels = True,
    output: Annotated[Path | None, path_option("Unused: `apply` reads and writes no file.")] = None,
) -> None:
    """Run your training command faster, with the same batches."""
    from imread_benchmark.profile.running import check_command
    from imread_benchmark.speedups.link import Link, Settings

    check_command(command)
    variables = dict(os.environ)
    if sys.platform == "linux":
        settings = Settings.new(cache_gb, not exact_pixels)
        with contextlib.suppress(OSError, SubprocessError):  # the script tries again, and says why
            Link(settings, owns=True)
        variables |= settings.variables
    else:
        warn(["the speed-ups need Linux, so the script runs as it is"])
    # Python ignores these, which a program would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, variables)
