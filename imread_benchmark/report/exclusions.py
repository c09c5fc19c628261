"""Group exclusions by file, for the terminal and the page."""

from collections.abc import Iterable

from imread_benchmark.artifacts.support_set import Exclusion


def by_file(excluded: Iterable[Exclusion]) -> dict[str, dict[tuple[str, str], list[str]]]:
    """The decoders of each kind and reason. Silent and fatal faults come first."""
    files: dict[str, dict[tuple[str, str], list[str]]] = {}
    for each in sorted(excluded, key=lambda each: (each.kind == "refused", each.path)):
        decoders = files.setdefault(each.path, {}).setdefault((each.kind, each.reason), [])
        if each.decoder and each.decoder not in decoders:
            decoders.append(each.decoder)
    return files
