"""Find the system's libturbojpeg, so that the library that is recorded is the one that is used."""

import ctypes
import os
import sys
from pathlib import Path

from imread_benchmark.decoders.native import codec_of

VARIABLE = "IMREAD_BENCHMARK_LIBTURBOJPEG"
INSTALL_HELP = (
    "`micromamba create -p DIR -c conda-forge libjpeg-turbo` (or conda) gives libturbojpeg 3; "
    f"then set {VARIABLE} to DIR/lib/libturbojpeg.so.0"
)

_FILE = "libturbojpeg.0.dylib" if sys.platform == "darwin" else "libturbojpeg.so.0"
# A conda environment; the makers' own packages; Homebrew.
_FOLDERS = (
    f"{sys.prefix}/lib",
    f"{sys.base_prefix}/lib",
    "/opt/libjpeg-turbo/lib64",
    "/opt/homebrew/lib",
    "/usr/local/lib",
)


def find_libturbojpeg() -> str:
    """Load it, and return what loads it again. A path that the user gives has no fallback."""
    given = os.environ.get(VARIABLE)
    places = [f"{folder}/{_FILE}" for folder in _FOLDERS]
    found = os.path.expanduser(given) if given else next(filter(os.path.exists, places), _FILE)
    try:
        ctypes.CDLL(found)
    except OSError as error:
        raise ImportError(f"the system library libturbojpeg does not load: {error}") from None
    return found


def libturbojpeg_codec() -> str | None:
    try:
        found = Path(find_libturbojpeg())
    except ImportError:
        return None
    if not found.exists():  # the dynamic loader chose it, and only the memory map says which
        lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
        found = next(Path(line.split(None, 5)[5]) for line in lines if "/libturbojpeg.so" in line)
    return codec_of(found)
