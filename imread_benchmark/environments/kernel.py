"""Read what the kernel shows in /proc and /sys, any of which may be absent or forbidden."""

import os
from pathlib import Path


def kernel_text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
