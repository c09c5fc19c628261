"""Group exclusions by file, for the terminal and the page."""

from collections.abc import Iterable

from imread_benchmark.artifacts.support_set import Exclusion


def by_file(excluded: Iterable[Exclusion]) -> dict[str, dict[tuple[str, str], list[str]]]:
    """The decoders of each kind and reason. Silent and fatal faults come first."""
    files: dict[str, dict[tuple[str, str], list[str]]] = {}
    for entry in sorted(excluded, key=lambda entry: (entry.kind == "refused", entry.path)):
        decoders = files.setdefault(entry.path, {}).setdefault((entry.kind, entry.reason), [])
        if entry.decoder and entry.decoder not in decoders:
            decoders.append(entry.decoder)
    return files
