"""Write a publication's files to a folder, or compare the folder with them."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from imread_benchmark.core import files
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.text import plural
from imread_benchmark.paper.generate import KIND_PREFIX, PROVENANCE, RESULTS

_OUTPUT_NAME = re.compile(r"(table|figure)-[a-z-]+\.[a-z]+")


def write_folder(folder: Path, generated: Mapping[str, bytes]) -> list[str]:
    """All are on the disk before the first is replaced. Returns the stale files that it removed.

    The folder may hold the user's files too: only what an earlier call wrote is ever touched.
    """
    for name, data in generated.items():
        path = folder / name
        if path.is_dir() or (path.exists() and not _ours(path) and path.read_bytes() != data):
            message = f"{path}: is not from `publish`, and would be replaced"
            raise InputError(message, "move it, or give another --output-dir")
    stale = _stale(folder, generated)
    try:
        with files.staging(folder) as staged:
            for name, data in generated.items():
                files.write_synced(staged / name, data)
            _swap(folder, staged, stale, list(generated))
    finally:
        files.remove_empty_staging(folder)
    files.sync_directory(folder)
    return stale


def _swap(folder: Path, staged: Path, stale: list[str], names: list[str]) -> None:
    """If one rename fails, those before it are undone."""
    with contextlib.ExitStack() as undo:
        for name in (*stale, *names):  # the stale go while the old provenance still lists them
            path, old = folder / name, staged / f"old-{name}"
            if existed := path.exists():
                shutil.copy(path, old)
            if name in stale:
                path.unlink()
            else:
                (staged / name).replace(path)
            undo.callback(partial(old.rename, path) if existed else path.unlink)
        undo.pop_all()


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
        return f"stale or edited: the selection has gained {added}, and lost {len(before - now)}"
    return f"stale or edited: it differs in {', '.join(changed)}"


def _listed(folder: Path) -> list[str] | None:
    outputs = _json(folder / PROVENANCE).get("outputs")
    return sorted(filter(_OUTPUT_NAME.fullmatch, outputs)) if isinstance(outputs, dict) else None


def _stale(folder: Path, generated: Mapping[str, bytes]) -> list[str]:
    return [n for n in _listed(folder) or () if n not in generated and (folder / n).is_file()]


def _ours(path: Path) -> bool:
    """By the provenance; or if that is lost or damaged, by the results file beside it."""
    if path.name in (RESULTS, PROVENANCE):
        pair = (path.with_name(RESULTS), path.with_name(PROVENANCE))
        return any(p.is_file() and f'"{KIND_PREFIX}'.encode() in p.read_bytes() for p in pair)
    listed = _listed(path.parent)
    return _ours(path.with_name(RESULTS)) if listed is None else path.name in listed


def _json(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if isinstance(found := json.loads(path.read_bytes()), dict):
            return found
    return {}
