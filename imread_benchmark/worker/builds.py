"""Tell two builds of a library apart, although they have one version number."""

import csv
import hashlib
import os
import re
import sys
from base64 import urlsafe_b64encode
from collections.abc import Iterable
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

_CODE = re.compile(r"\.(py|so(\.[\d.]+)?|dylib)$")
_CODEC = re.compile(r"/\S*/(lib(?:turbo|open)?(?:jpeg|png|webp|tiff|vips|avif|jxl)[^/\s]*)$")


def builds(modules: Iterable[str]) -> dict[str, str]:
    """A digest of each module's code, which is the same wherever that code is installed."""
    found = {"python": _digest({"version": sys.version})}
    records = [(d.locate_file(""), d.read_text("RECORD") or "") for d in distributions()]
    for module in modules:
        if (spec := find_spec(module)) and spec.origin and os.path.isfile(spec.origin):
            origin, is_package = Path(spec.origin), bool(spec.submodule_search_locations)
            root = origin.parents[is_package]
            row = f"{origin.relative_to(root).as_posix()},"
            record = next((t for at, t in records if row in t and Path(str(at)) == root), None)
            if record:
                files = _installed(root, record)
            else:  # an editable install, or a folder on the path
                paths = origin.parent.rglob("*") if is_package else [origin]
                files = {str(p.relative_to(root)): _hash(p) for p in paths if _CODE.search(p.name)}
            found[module] = _digest(files)
    return found


def system_codecs() -> dict[str, str]:
    """The same for the codecs that this process has loaded, and that no wheel has brought."""
    maps = Path("/proc/self/maps")
    lines = maps.read_text(errors="replace").splitlines() if maps.exists() else []
    loaded = (found for found in map(_CODEC.search, lines) if found)
    paths = {found[1]: Path(found[0]) for found in loaded if "-packages/" not in found[0]}
    return {name: _digest({name: _hash(path)}) for name, path in paths.items()}


def _installed(root: Path, record: str) -> dict[str, str]:
    """torch alone has gigabytes. So the installer's hash counts, unless the file has changed."""
    rows = [row for row in csv.reader(record.splitlines()) if len(row) == 3]
    own = next((name for name, _, _ in rows if name.endswith(".dist-info/RECORD")), "")
    installed, files = os.stat(root / own).st_mtime_ns if own else 0, {}
    for name, digest, size in rows:
        if _CODE.search(name) and not name.startswith(".."):  # scripts name their interpreter
            try:
                found = os.stat(f"{root}/{name}")
            except OSError:
                continue
            is_intact = digest and found.st_mtime_ns <= installed and str(found.st_size) == size
            files[name] = digest if is_intact else _hash(root / name)
    return files


def _hash(path: Path) -> str:
    """As a wheel's RECORD spells it."""
    digest = hashlib.sha256()
    if path.is_file():
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return f"sha256={urlsafe_b64encode(digest.digest()).decode().rstrip('=')}"


def _digest(files: dict[str, str]) -> str:
    return hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()[:16]
