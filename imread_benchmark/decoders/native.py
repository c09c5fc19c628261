"""Name the JPEG codec of a library that does not report it."""

from __future__ import annotations

import re
from importlib.util import find_spec
from pathlib import Path


def bundled_codec(module: str, pattern: str) -> str | None:
    """Read libjpeg-turbo's version banner from the binaries matching `pattern` beside `module`."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        return None
    for binary in sorted(Path(spec.origin).parent.parent.glob(pattern)):
        if found := re.search(rb"libjpeg-turbo version ([\d.]+)", binary.read_bytes()):
            return f"libjpeg-turbo {found[1].decode()}"
    return None
