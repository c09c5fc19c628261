"""The role of a process that imports what several runs share, does no work, and forks each.

It must stay idle: a fork of a process that has used torch's threads or CUDA hangs or fails.
"""

import contextlib
import gc
import os
import sys
import traceback
from importlib import import_module

from imread_benchmark.worker.serve import own_descriptors, serve


class Parent:
    def load(self, modules: list[str]) -> None:
        for module in modules:
            with contextlib.suppress(Exception):  # the run that needs it says what is wrong
                import_module(module)
        gc.freeze()  # or a collection in a fork would copy every page, perhaps on the clock

    def fork(self, role: str, group: int, descriptors: list[int]) -> dict[str, object]:
        requests, replies, log = descriptors
        if pid := os.fork():
            for descriptor in descriptors:
                os.close(descriptor)
            leads_a_group = os.getsid(group) != os.getsid(0)  # as in a rank of torchrun
            os.setpgid(pid, pid if leads_a_group else group)
            return {"pid": pid, "leads_a_group": leads_a_group}
        try:
            os.dup2(log, 1)
            os.dup2(log, 2)
            for descriptor in (log, *own_descriptors):
                os.close(descriptor)
            sys.argv[1:2] = [role]
            serve(role, requests, replies)
        except SystemExit as error:
            os._exit(error.code if isinstance(error.code, int) else 1)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def status(self, pid: int) -> dict[str, object]:
        """None while that fork runs."""
        ended, status = os.waitpid(pid, os.WNOHANG)
        return {"status": os.waitstatus_to_exitcode(status) if ended else None}
