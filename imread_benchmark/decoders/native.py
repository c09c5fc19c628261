"""Name the JPEG codec of a library that does not report it."""

import mmap
import re
from importlib.util import find_spec
from pathlib import Path


def bundled_codec(module: str, pattern: str, codec: str = "libjpeg-turbo") -> str | None:
    """Read the codec's version banner from the binaries matching `pattern` beside `module`."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        return None
    binaries = sorted(Path(spec.origin).parent.parent.glob(pattern))
    return next(filter(None, (codec_of(binary, codec) for binary in binaries)), None)


def codec_of(binary: Path, codec: str = "libjpeg-turbo") -> str | None:
    banner = f"{codec} version ".encode()
    # Mapped, not read: TensorFlow's binary has 700 MB, and its banner comes early.
    with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if (start := data.find(banner)) < 0:
            return None
        version = re.match(rb"[\d.]+", data[start + len(banner) : start + len(banner) + 32])
    return f"{codec} {version[0].decode()}" if version else None
