"""What the workers' servers prepare, beside their imports. See `tests/forked.py`."""

import functools
import os
from importlib.metadata import PathDistribution
from multiprocessing import popen_spawn_posix, resource_tracker, util

from imread_benchmark.worker import builds
from imread_benchmark.worker.inventory import Inventory
from tests import warm


def remember_the_inventory():
    """The tests' own environment never changes. What a test adds to the path is still read."""
    parse = PathDistribution.metadata.fget
    parsed = functools.cache(lambda path: parse(PathDistribution(path)))
    PathDistribution.metadata = property(lambda distribution: parsed(distribution._path))
    builds._installed = functools.cache(builds._installed)
    inventory = Inventory()
    inventory.interpreter()
    inventory.builds(["imagecodecs", "imageio", "simplejpeg", "skimage", "torchcodec"])


def fork_spawned_workers():
    popen_spawn_posix.Popen = _Spawned


class _Spawned(popen_spawn_posix.Popen):
    """As under `spawn`, it has nothing of its parent's but what is pickled for it."""

    def _launch(self, process):
        resource_tracker.ensure_running()  # which is started in the same way
        execute, util.spawnv_passfds = util.spawnv_passfds, self._start
        try:
            super()._launch(process)
        finally:
            util.spawnv_passfds = execute

    def _start(self, _python, words, descriptors):
        *_, code, flag = words
        self._fork = warm.Fork(
            f"{os.environ['TESTS_SERVERS']}/torch",
            ["builtins:exec", code, {}],
            {number: number for number in (0, 1, 2, *descriptors)},
            argv=["-c", flag],
            env=dict(os.environ),
            cwd=os.getcwd(),
            process_group=os.getpgrp(),
            umask=-1,
        )
        return self._fork.pid

    def poll(self, flag=os.WNOHANG):
        self.returncode = self._fork.status(0 if flag else None)
        return self.returncode
