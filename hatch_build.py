"""Put the C library into the wheel. Without a compiler, the wheel is built without it."""

import runpy
import sysconfig
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

KERNELS = "imread_benchmark/speedups/kernels"


class KernelsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        script = runpy.run_path(str(Path(self.root, KERNELS, "build.py")))
        try:
            library = script["build"]()
        except (script["BuildError"], OSError) as error:
            self.app.display_warning(f"the speed-ups that are written in C are left out: {error}")
            return
        if version != "editable":
            # It is loaded with ctypes, so it serves any Python.
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
            build_data["force_include"][str(library)] = f"{KERNELS}/build/{library.name}"
