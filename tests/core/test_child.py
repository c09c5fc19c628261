import os
import sys

import psutil
import pytest

from imread_benchmark.core.child import ChildError, Supervisor
from tests.lab import wait_until

PRELUDE = "import os, sys, time; ask, answer = map(int, sys.argv[1:]); "


def ask(supervisor, tmp_path, code, request, timeout):
    child = supervisor.start([sys.executable, "-c", PRELUDE + code], os.environ, tmp_path / "log")
    child.send(request, timeout)
    return child.receive()


def test_what_a_child_prints_goes_to_its_log_not_into_its_answer(tmp_path):
    with Supervisor() as supervisor:
        code = "print('noise', flush=True); os.write(answer, os.read(ask, 99))"
        assert ask(supervisor, tmp_path, code, {"a": 1}, 60) == b'{"a": 1}\n'
    assert (tmp_path / "log").read_text() == "noise\n"


def test_a_death_is_seen_while_a_forked_child_holds_the_pipes(tmp_path):
    code = "os.kill(os.getpid(), 11) if os.fork() else time.sleep(600)"
    with Supervisor() as supervisor, pytest.raises(ChildError, match="SIGSEGV"):
        ask(supervisor, tmp_path, code, {}, 300)


def test_a_child_that_never_reads_times_out_on_a_long_request(tmp_path):
    with Supervisor() as supervisor, pytest.raises(ChildError) as caught:
        ask(supervisor, tmp_path, "time.sleep(600)", {"a": "x" * 2**20}, 0.3)
    assert caught.value.timed_out


def test_grandchildren_end_with_the_supervisor_and_no_descriptor_leaks(tmp_path):
    code = "pid = os.fork(); pid and os.write(answer, b'%d\\n' % pid); time.sleep(600)"
    before = psutil.Process().num_fds()
    with Supervisor() as supervisor:
        grandchild = psutil.Process(int(ask(supervisor, tmp_path, code, {}, 60)))
    assert psutil.Process().num_fds() == before

    def gone():
        try:
            return grandchild.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(gone)
