"""Fork the program and its workers from servers that have done their imports.

Imports are most of a short process's time. A fork is still a process of its own, with the
arguments, variables, folder, descriptors and process group that `Popen` was given. Whatever needs
a new interpreter gets one, and so does everything in a test that is marked `fresh`.
A server's preloads change only the speed: what is missing there is imported by the fork.
Only a `fresh` test waits for the disk at each sync, which no kill of a process can tell.
"""

import contextlib
import functools
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jinja2
import typer.main

import imread_benchmark
from imread_benchmark.cli.app import app, main
from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.decoders import registry
from imread_benchmark.environments import environment
from imread_benchmark.environments.interpreter import Interpreter
from imread_benchmark.jobs import job, plan_parts
from imread_benchmark.profile import gain, steps
from imread_benchmark.speedups.link import SITE
from tests import warm

PROGRAM = [sys.executable, "-P", "-m", "imread_benchmark.cli"]
INSTALL = f"""
import sys
sys.path.append({str(Path(__file__).parent.parent)!r})
from tests import forked
forked.install(setattr)
"""
"""Code for a new interpreter whose own children may be forks."""
_PACKAGE = Path(imread_benchmark.__file__).parent
_WORKER = [sys.executable, "-X", "faulthandler", str(_PACKAGE / "worker/boot.py")]
_GUARD = [sys.executable, "-P", "-m", "imread_benchmark.profile.guard"]
_SERVERS, _CHOSEN = "TESTS_SERVERS", "TESTS_CHOSEN_SERVER"
_READ_AT_START = re.compile(r"^(PYTHON(?!PATH)|LC_|LANG|TZ|LD_PRELOAD|MALLOC|JSIMD|LMDB)|_THREADS$")
_NEEDS_TORCH = re.compile(
    r"decoders\.torch|worker\.devices|\"torch\"|\"trial\": \"(?![\w.]*decode)"
)
_NOT_OF_THE_PROGRAM = {"worker", "script", "pipeline", "data", "pytest_plugin"}
_start_child, _make_templates = Supervisor.start, jinja2.Environment.__init__
_query = environment._query
_get_command = functools.cache(typer.main.get_command)


def _read_at_start(variables):
    return {name: value for name, value in variables.items() if _READ_AT_START.search(name)}


_AT_OUR_START = _read_at_start(os.environ)


def _preloads():
    ours = [
        module.name
        for module in pkgutil.walk_packages([str(_PACKAGE)], "imread_benchmark.")
        if _NOT_OF_THE_PROGRAM.isdisjoint(module.name.split(".")[1:3])
    ]
    libraries = ["scipy.special", "google.cloud.storage", "matplotlib.backends.backend_svg"]
    roles = ("auditor", "decode_trial", "file_check", "harness", "inventory", "parent")
    worker = [f"imread_benchmark.worker.{role}" for role in roles]
    worker += ["PIL.Image:init", "numpy.random", "cv2", "simplejpeg"]
    worker += [name for name in ours if ".decoders." in name]
    torch = ["torchvision", "imread_benchmark.worker.pipeline_trial"]
    program = [*ours, *libraries, f"{__name__}:prepare_program"]
    return {
        "program": program,
        "gcp": [*program, "google.cloud.compute_v1"],  # so large that it would slow every fork
        "worker": [*worker, "tests.warm_workers:remember_the_inventory"],
        "torch": [*worker, *torch, "tests.warm_workers:fork_spawned_workers"],
        "script": ["torchvision", "cv2", "PIL.Image:init", "tests.warm_scripts"],
    }


@contextlib.contextmanager
def servers():
    """For this process and its descendants."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        os.environ[_SERVERS] = folder
        os.environ["MPLCONFIGDIR"] = f"{folder}/matplotlib"  # or each lab would list the fonts
        for name, preloads in _preloads().items():
            # `profile` looks for its hook in /proc, where a fork shows its server's variables.
            variables = {"PYTHONPATH": SITE} if name == "script" else {}
            stack.enter_context(warm.server(f"{folder}/{name}", preloads, variables))
        yield


def on(server):
    """Variables with which the program, a script or `python -c` is a fork of that server."""
    return os.environ | {_CHOSEN: server}


def install(set_attribute):
    set_attribute(subprocess, "Popen", _Popen)
    set_attribute(Supervisor, "start", _start_at_first_request)
    set_attribute(os, "fsync", os.fstat)  # which refuses a closed file too
    set_attribute(os, "sync", lambda: None)
    # On a machine that other tests keep busy, a script's steps may never be steady.
    for name, seconds in {"_FEWEST_SECONDS": 0.5, "_USUAL_SECONDS": 1.5}.items():
        set_attribute(steps, name, seconds)
    if warm.HURRIED in os.environ:
        set_attribute(job, "quickest", _hurried)
        set_attribute(gain, "BLOCKS", 3)
        set_attribute(gain, "_ALL_SECONDS", 0)  # none for advice
    # Every command would ask the same interpreter, build one parser, and compile its templates.
    set_attribute(environment, "_query", _query_once)
    set_attribute(typer.main, "get_command", _get_command)
    compiled = jinja2.FileSystemBytecodeCache(os.environ[_SERVERS])
    make_templates = functools.partialmethod(_make_templates, bytecode_cache=compiled)
    set_attribute(jinja2.Environment, "__init__", make_templates)


def _hurried(*arguments, **options):
    file = plan_parts.quickest(*arguments, **options)
    shorter = {"minimum_timed_seconds": file.measurement.minimum_timed_seconds / 5}
    return file.model_copy(update={"measurement": file.measurement.model_copy(update=shorter)})


def _query_once(interpreter):
    """Only the tests' own environment, which never changes, is remembered."""
    variables = interpreter.variables
    is_ours = str(interpreter.python) == sys.executable and "PYTHONPATH" not in variables
    if is_ours and _read_at_start(variables) == _AT_OUR_START:
        return _our_inventory()
    return _query(interpreter)


@functools.cache
def _our_inventory():
    return _query(Interpreter.find(None))


def prepare_program():
    _our_inventory()
    registry._entry_points.cache_clear()  # a test may add adapters
    _get_command(app)
    models = [Record]
    while models:  # each is built at its first use
        model = models.pop()
        model.model_rebuild(raise_errors=False)
        models += model.__subclasses__()


def run_program():
    install(setattr)
    try:
        main()
    finally:
        assert "torch" not in sys.modules, "the coordinator has imported torch"


def _needs_an_interpreter(given, variables):
    """Only a new one can take another locale, limit, or copy of our source."""
    folders = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    return (
        _read_at_start(variables) != _AT_OUR_START
        or any(Path(folder, "imread_benchmark").exists() for folder in folders)
        or given["preexec_fn"]
        or given["start_new_session"]
    )


def _call_for(words):
    """What a fork calls in place of that command, and its `sys.argv`."""
    if words[:4] == PROGRAM:
        return [f"{__name__}:run_program"], words[3:]
    if words == _GUARD:
        return ["tests.warm_scripts:run_guard"], words[3:]
    if words[1] == "-c":
        return ["builtins:exec", words[2], {"__name__": "__main__"}], ["-c", *words[3:]]
    argv = words[3:] if words[:4] == _WORKER else words[1:]
    return ["runpy:run_path", argv[0], None, "__main__"], argv


class _Popen(subprocess.Popen):
    _fork = None

    def _execute_child(self, *arguments):
        execute = super()._execute_child
        given = inspect.signature(execute).bind(*arguments).arguments
        words = list(map(str, given["args"])) if isinstance(given["args"], list | tuple) else []
        variables = dict(os.environ if given["env"] is None else given["env"])
        usual = "program" if words[:4] == PROGRAM else "script" if words == _GUARD else None
        server = variables.pop(_CHOSEN, usual)
        if not server or _needs_an_interpreter(given, variables):
            execute(*arguments)
            return
        call, argv = _call_for(words)
        streams = enumerate(given[end] for end in ("p2cread", "c2pwrite", "errwrite"))
        descriptors = {number: number if end == -1 else end for number, end in streams}
        self._fork = warm.Fork(
            f"{os.environ[_SERVERS]}/{server}",
            call,
            descriptors | {number: number for number in given["pass_fds"]},
            argv=argv,
            env=variables,
            cwd=os.path.abspath(given["cwd"] or "."),
            process_group=given["process_group"],
            umask=given["umask"],
        )
        self.pid = self._fork.pid
        ends = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        self._close_pipe_fds(*(given[end] for end in ends))

    def poll(self):
        if not self._fork:
            return super().poll()
        self.returncode = self._fork.status(0)
        return self.returncode

    def wait(self, timeout=None):
        if not self._fork:
            return super().wait(timeout)
        if (status := self._fork.status(timeout)) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        self.returncode = status
        return status


def _start_at_first_request(supervisor, command, variables, log):
    if list(command[:4]) != _WORKER:
        return _start_child(supervisor, command, variables, log)

    def start(request):
        server = "torch" if _NEEDS_TORCH.search(command[4] + json.dumps(request)) else "worker"
        return _start_child(supervisor, command, {**variables, _CHOSEN: server}, log)

    return _LateChild(start)


class _LateChild:
    """A worker that needs no torch must not have it, and only its first request tells."""

    closed = False

    def __init__(self, start):
        self._start = start

    def send(self, request, *arguments):
        child = self._start(request)
        self.__class__, self.__dict__ = type(child), child.__dict__
        self.send(request, *arguments)

    def cancel(self):
        pass

    close = cancel
