"""Write a publication's files to a folder, or hold the folder against them."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from imread_benchmark.core import files
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.text import plural
from imread_benchmark.publication.generate import KIND_PREFIX, PROVENANCE, RESULTS
from imread_benchmark.publication.spec import OutputName

_OUTPUT = "|".join(get_args(OutputName))
# Only files with these names are ever replaced or removed. The folder may hold the user's too.
_OURS = re.compile(
    rf"table-({_OUTPUT})\.(md|csv|tex)"
    rf"|figure-({_OUTPUT})(-(rates|sweep|decode-memory|loader-supply))?\.(svg|pdf|png)"
)


def write_folder(folder: Path, generated: Mapping[str, bytes]) -> list[str]:
    """All are on the disk before the first is replaced. Returns the stale files that it removed."""
    for name in generated:
        if (folder / name).is_dir() or (name in (RESULTS, PROVENANCE) and _foreign(folder / name)):
            message = f"{folder / name}: is not from `publish`, and would be replaced"
            raise InputError(message, "move it, or give another --output-dir")
    stale = _stale(folder, generated)
    try:
        with files.staging(folder) as staged:
            for name, data in generated.items():
                files.write_synced(staged / name, data)
            for name in generated:
                (staged / name).replace(folder / name)
    finally:
        files.remove_empty_staging(folder)
    for name in stale:
        (folder / name).unlink()
    files.sync_directory(folder)
    return stale


def differences(folder: Path, generated: Mapping[str, bytes]) -> Iterator[tuple[Path, str]]:
    """Each file that is not as `publish` would write it now, and why."""
    recorded = _json(folder / PROVENANCE)
    hashes = recorded.get("outputs")
    for name, data in generated.items():
        path = folder / name
        if not path.is_file():
            yield path, "missing"
        elif (found := path.read_bytes()) == data:
            continue
        elif found.replace(b"\r\n", b"\n") == data.replace(b"\r\n", b"\n"):
            yield path, "its line ends were changed; mark the folder -text in .gitattributes"
        elif name == PROVENANCE:
            yield path, _changes(recorded, json.loads(data))
        elif isinstance(hashes, dict) and hashes.get(name) == hash_bytes(found):
            yield path, "stale: the evidence, the spec or the generator has changed"
        else:
            yield path, "edited since it was published"
    for name in _stale(folder, generated):
        yield folder / name, "stale: the spec no longer asks for it"


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    changed = [key for key in new if old.get(key) != new[key]]
    if not old or not changed:
        return "edited since it was published"
    if "bundle_ids" in changed and isinstance(old.get("bundle_ids"), list):
        before, now = set(map(str, old["bundle_ids"])), set(new["bundle_ids"])
        added = plural(len(now - before), "matching bundle")
        return f"stale: the selection has gained {added}, and lost {len(before - now)}"
    return f"stale or edited: it differs in {', '.join(changed)}"


def _stale(folder: Path, generated: Mapping[str, bytes]) -> list[str]:
    names = (path.name for path in folder.glob("*") if path.is_file())
    return sorted(name for name in names if _OURS.fullmatch(name) and name not in generated)


def _foreign(path: Path) -> bool:
    """A damaged one of ours still says what it is."""
    return path.is_file() and f'"{KIND_PREFIX}'.encode() not in path.read_bytes()


def _json(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if isinstance(found := json.loads(path.read_bytes()), dict):
            return found
    return {}
