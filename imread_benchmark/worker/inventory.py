"""The role of a process that describes its own interpreter."""

import multiprocessing
import os
import platform
import re
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pkgutil import resolve_name

from imread_benchmark.worker.builds import builds, system_codecs

_SHARED = ("numpy", "PIL", "torch", "torchvision", "cv2", "lmdb", "pyarrow")


class Inventory:
    def interpreter(self) -> dict[str, object]:
        installed: dict[str, str] = {}
        for distribution in distributions():
            metadata = distribution.metadata
            if metadata and "Name" in metadata and "Version" in metadata:
                name = re.sub(r"[-_.]+", "-", metadata["Name"]).lower()
                installed.setdefault(name, metadata["Version"])  # the first on the path wins
        installed.pop("imread-benchmark", None)
        return {
            "implementation": platform.python_implementation(),
            "version": platform.python_version(),
            "distributions": installed,
            "start_methods": multiprocessing.get_all_start_methods(),
            "has_bytecode": all(map(_compiled, ("argparse", "numpy", "torch"))),
            "prefix": sys.prefix,
            "modules": list(filter(find_spec, _SHARED)),
        }

    def builds(self, modules: list[str]) -> dict[str, object]:
        """After `native_codec`, which loads the system's libraries."""
        return {"builds": builds({*_SHARED, "_libvips", *modules}) | system_codecs()}

    def native_codec(self, decoder: str) -> dict[str, object]:
        adapter = resolve_name(decoder)
        present = find_spec(adapter.contract.module) is not None
        codec = adapter.native_codec() if present and adapter.native_codec else None
        return {"present": present, "codec": codec}


def _compiled(module: str) -> bool:
    spec = find_spec(module)
    return spec is None or spec.cached is None or os.path.exists(spec.cached)
