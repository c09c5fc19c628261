"""Does a candidate read the files that its baseline reads, and give the same pixels?"""

from collections.abc import Collection, Mapping

from imread_benchmark.core.text import plural, printable
from imread_benchmark.evidence.support_set import Exclusion, distrusted
from imread_benchmark.gate.regression import Fault
from imread_benchmark.measure.audit.audit import Audit


def lost_files(
    excluded: Collection[Exclusion],
    decoder: str,
    excluded_before: Collection[Exclusion],
    decoder_before: str,
) -> Fault | None:
    before = {e.path: e.kind for e in excluded_before if e.decoder in (decoder_before, None)}
    failures = [entry for entry in excluded if entry.decoder == decoder]
    lost, how = [entry for entry in failures if entry.path not in before], "reads"
    if not lost:
        # A refusal can be caught. A crash or wrong pixels in its place cannot.
        lost = [e for e in failures if before[e.path] == "refused" and distrusted([e])]
        how = "refuses with an error"
    if not lost:
        return None
    is_silent = all(entry.kind == "wrong-pixels" for entry in lost)
    example = f"{printable(lost[0].path)}: {lost[0].reason}"
    cause = f"it fails on {plural(len(lost), 'file')} that the baseline {how} ({example})"
    return Fault("other-pixels" if is_silent else "fewer-files", cause)


def other_pixels(candidate: Audit, baseline: Audit, names: Mapping[str, str]) -> Fault | None:
    """Byte for byte. The audit alone lets honest differences between codecs pass."""
    both = baseline.items("ok") & candidate.items("ok")
    changed = sorted(
        names.get(item_id, f"item {item_id[:8]}")
        for item_id in both
        if candidate.findings[item_id] != baseline.findings[item_id]
    )
    if not changed:
        return None
    count = f"{len(changed):,} of {plural(len(both), 'file')}"
    cause = f"it gives other pixels for {count}, such as {printable(changed[0])}"
    return Fault("other-pixels", f"{cause}; if that is meant, give --accept-other-pixels")
