"""A server that does some imports once, and then forks a real process for each request.

This file is loaded in every such process, so it imports only the standard library.
"""

import atexit
import contextlib
import fcntl
import gc
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from importlib import import_module

HURRIED = "TESTS_HURRIED"
"""Where this variable is set, what a job times is a fifth as long."""
_MOST_DESCRIPTORS = 32
_NUMBER_BYTES = 4


@contextlib.contextmanager
def server(address, preloads, variables):
    """When it is first asked, it imports each `module` and calls each `module:function`.

    It ends with us, however we end.
    """
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        number = listener.fileno()
        process = subprocess.Popen(
            [sys.executable, "-P", "-X", "faulthandler", __file__, str(number), *preloads],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[number],
            cwd="/",
            env=os.environ | variables,
        )
    with process:
        try:
            yield
        finally:
            process.kill()


class Fork:
    """A child of the server. `call` is `module:function` and its arguments."""

    def __init__(self, address, call, descriptors, **state):
        """`descriptors` gives, for each number in the new process, a descriptor of ours."""
        self._server = socket.socket(socket.AF_UNIX)
        self._server.connect(address)
        socket.send_fds(self._server, [b" "], list(descriptors.values()))
        request = {"call": call, "numbers": list(descriptors), **state}
        self._server.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._receive()

    def __del__(self):
        self._server.close()

    def status(self, timeout):
        """None if it is still running after that many seconds."""
        ready = select.poll()
        ready.register(self._server, select.POLLIN)
        if ready.poll(None if timeout is None else 1000 * max(0, timeout)):
            return self._receive(socket.MSG_PEEK)  # it stays there for any other thread
        return None

    def _receive(self, flags=0):
        data = self._server.recv(_NUMBER_BYTES, flags)
        assert data, "the server has died"
        return int.from_bytes(data, signed=True)


def _send(client, number):
    with contextlib.suppress(OSError):  # the client has been killed
        client.sendall(number.to_bytes(_NUMBER_BYTES, signed=True))


def _serve(listener, preloads):
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        return
    gc.disable()
    for name in preloads:
        with contextlib.suppress(ImportError):  # an extra
            pkgutil.resolve_name(name)() if ":" in name else import_module(name)
    gc.freeze()  # or each child's collector would copy every page
    gc.enable()
    ended, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    clients = {}
    while sys.stdin not in (ready := select.select([listener, ended, sys.stdin], [], [])[0]):
        if ended in ready:
            ended.recv(4096)
            while clients and (child := os.waitpid(-1, os.WNOHANG))[0]:
                with clients.pop(child[0]) as client:
                    _send(client, os.waitstatus_to_exitcode(child[1]))
        if listener in ready:
            client = listener.accept()[0]
            if pid := os.fork():
                clients[pid] = client
                continue
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
            for inherited in (listener, ended, wake, *clients.values()):
                inherited.close()
            exit_after(_become, client)


def _become(client):
    with client, client.makefile() as lines:
        descriptors = socket.recv_fds(client, 1, _MOST_DESCRIPTORS)[1]
        if not (line := lines.readline()).endswith("\n"):  # the client has been killed
            return
        request = json.loads(line)
        if request["process_group"] != -1:
            with contextlib.suppress(PermissionError):  # it has been killed, and so will we be
                os.setpgid(0, request["process_group"])
        _send(client, os.getpid())
    _renumber(descriptors, request["numbers"])
    if request["umask"] != -1:
        os.umask(request["umask"])
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv[:] = request["argv"]
    function, *arguments = request["call"]
    pkgutil.resolve_name(function)(*arguments)


def _renumber(descriptors, numbers):
    """By way of higher numbers, since one may stand where another is to go."""
    higher = [fcntl.fcntl(old, fcntl.F_DUPFD, max(numbers) + 1) for old in descriptors]
    for old in descriptors:
        os.close(old)
    for old, new in zip(higher, numbers, strict=True):
        os.dup2(old, new)
        os.close(old)


def exit_after(function, *arguments):
    """As the interpreter exits, but without the slow teardown of every module."""
    status = 1
    try:
        function(*arguments)
        status = 0
    except SystemExit as error:
        status = int(error.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            threading._shutdown()
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)


if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
