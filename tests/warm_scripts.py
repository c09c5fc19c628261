"""The guard of `profile` as a fork, whose script has torchvision imported. See `tests/forked.py`.

The script is still the guard's child, under its filter. Any other command is really executed.
"""

import contextlib
import os
import runpy
import signal
import sys
import tempfile
from importlib import import_module

from imread_benchmark.profile.guard.__main__ import main
from imread_benchmark.profile.script import examine
from tests import warm

_execute = os.execvpe


def run_guard():
    os.execvpe, tempfile.tempdir = _become_script, None
    if warm.HURRIED in os.environ:
        examine._SECONDS /= 5
    main()


def _become_script(program, words, variables):
    is_recipe = words[1:3] == ["-m", "imread_benchmark.profile.script.recipe"]
    if program != sys.executable or not (is_recipe or words[1].endswith(".py")):
        _execute(program, words, variables)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # that of the listing
            if not os.get_inheritable(descriptor):
                os.close(descriptor)
    os.execvpe = _execute
    os.environ.update(variables)
    sys.path[:0] = [os.getcwd(), *variables["PYTHONPATH"].split(os.pathsep)]
    del sys.modules["sitecustomize"]
    import_module("sitecustomize")
    sys.argv[:] = words[1 + is_recipe :]
    run = runpy.run_module if is_recipe else runpy.run_path
    warm.exit_after(run, sys.argv[0], None, "__main__")
