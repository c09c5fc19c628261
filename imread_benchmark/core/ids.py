"""Canonical JSON, the hashes that identify things, and seeded order."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from imread_benchmark.core.text import path_text

DEFAULT_SEED = 20260729
ID_PATTERN = r"^[0-9a-f]{64}$"

_CANONICAL = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), allow_nan=False, check_circular=False
)


def canonical_json(value: object) -> bytes:
    """Serialise so that equal values give equal bytes on every machine."""
    return _CANONICAL.encode(value).encode()


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_id(kind: str, projection: Mapping[str, object]) -> str:
    """Hash a projection under its kind.

    Unset fields are left out, so that a field added later leaves old IDs standing.
    """
    present = {key: value for key, value in projection.items() if value is not None}
    return hash_bytes(kind.encode() + b"\0" + canonical_json(present))


def seeded_rank(seed: int, *parts: object) -> bytes:
    """A sort key that shuffles. Unlike `random.shuffle`, it is the same in every Python."""
    return hashlib.sha256("\0".join(map(str, (seed, *parts))).encode()).digest()


def name_ranker(seed: int) -> Callable[[str], bytes]:
    """`seeded_rank(seed, path_text(name))`, at a pace fit for millions of names."""
    prefix, sha256 = f"{seed}\0", hashlib.sha256
    return lambda name: sha256(
        (prefix + (name if name.isascii() else path_text(name))).encode()
    ).digest()
