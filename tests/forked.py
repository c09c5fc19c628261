"""The program in a process of its own, forked from one that has only done its imports.

Those are most of a short command's time. What the program starts is executed afresh, as ever.
"""

import multiprocessing
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import imread_benchmark
from imread_benchmark.cli import main

_OF_WORKERS = ("worker", "pipeline", "layouts", "formats", "decoders", "data", "pytest_plugin")
_LIBRARIES = ("scipy.special", "google.cloud.storage", "google.cloud.compute_v1")
_FOLDER = Path(imread_benchmark.__file__).parent
_OURS = [
    module.name
    for module in pkgutil.walk_packages([str(_FOLDER)], "imread_benchmark.")
    if module.name.split(".")[1] not in _OF_WORKERS
]
_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload([__name__, *_OURS, *_LIBRARIES])


def run(arguments, folder, variables, timeout):
    """Its exit status, and what it printed on each stream."""
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _server.Process(target=_become, args=(arguments, folder, variables, streams))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"{arguments} hung"
        finally:
            process.kill()
        return process.exitcode, *(path.read_text() for path in streams)


def _become(arguments, folder, variables, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv[:] = ["imread-benchmark", *arguments]
    for number, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    try:
        main()
    finally:
        assert "torch" not in sys.modules, "the coordinator has imported torch"
