"""Start a worker: `python boot.py ROLE REQUEST_FD REPLY_FD`.

This script loads our package by its location, not through `sys.path`, so that the interpreter
sees nothing else of the environment that we are installed in. `multiprocessing` runs the script
again in every spawned DataLoader worker, which finds the package in the same way.
"""

import importlib.util
import os
import sys


def _expose_package() -> None:
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    spec = importlib.util.spec_from_file_location(
        "imread_benchmark", os.path.join(package, "__init__.py")
    )
    # A frozen environment has imported its own copy, which need not be the coordinator's.
    loaded = getattr(sys.modules.get("imread_benchmark"), "__file__", None)
    if spec and spec.loader and loaded != spec.origin:
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "__main__" and sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
    del sys.path[0]  # this folder's files must not shadow the user's modules

_expose_package()

if __name__ == "__main__":
    from imread_benchmark.worker.serve import serve

    serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
