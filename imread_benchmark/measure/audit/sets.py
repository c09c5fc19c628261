"""From audits to support sets and exclusions. Pure functions."""

from collections.abc import Iterable, Iterator, Mapping

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.text import printable
from imread_benchmark.datasets.package import ManifestEntry, Workload
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.evidence.support_set import Exclusion, SupportSet
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.measure.audit.decode_check import OF_THE_FILE, Finding


def check_reference(workload: Workload, audits: Mapping[str, Audit]) -> None:
    """Without Pillow's pixels, no others can be checked."""
    reference = audits[REFERENCE]
    if defect := reference.defect:
        raise BenchmarkError(f"{REFERENCE}, the reference, {defect.cause}", defect.fix)
    if not accepted(audits, []):
        example = _example(workload, reference, workload.entries[0])
        message = f"no file can be measured: Pillow, the reference, reads none ({example})"
        fix = "`dataset check` shows which decoders read them, and `dataset npy` converts them"
        raise InputError(message, fix)


def accepted(audits: Mapping[str, Audit], names: Iterable[str]) -> set[str]:
    """The items that all these decoders get right.

    Pillow decides what is right. For a format that it lacks, that format's own library does.
    """
    reference = audits[REFERENCE]
    foreign = reference.items("other-format")
    readable = reference.items("ok")
    if foreign:
        readable.update(*(foreign & audit.verified_items for audit in audits.values()))
    return readable.intersection(*(audits[name].verified_items for name in names))


def support_set(workload: Workload, survivors: set[str]) -> SupportSet:
    ordered = [entry.item_id for entry in workload.entries if entry.item_id in survivors]
    return SupportSet(manifest_id=workload.manifest_id, item_ids=ordered)


def shortfall(workload: Workload, audits: Mapping[str, Audit], name: str) -> str | None:
    """Says so if a decoder fails on most of what the reference reads."""
    readable, right = accepted(audits, []), accepted(audits, [name])
    entries = [entry for entry in workload.entries if entry.item_id in readable]
    failed, total = [entry for entry in entries if entry.item_id not in right], len(entries)
    if 2 * len(failed) <= total:
        return None
    example = _example(workload, audits[name], failed[0])
    return f"cannot read {len(failed)} of {total} files ({example})"


def exclusions(
    workload: Workload, audits: Mapping[str, Audit], names: Iterable[str]
) -> list[Exclusion]:
    """Every file, under its own name, that one of these decoders or the reference fails on."""
    measured = set(names)
    involved = [audits[name] for name in sorted({REFERENCE, *measured})]
    # Pillow's lack of a format excludes nothing, unless Pillow is measured.
    lacked = set() if REFERENCE in measured else audits[REFERENCE].items("other-format")
    return [
        exclusion
        for entry in workload.entries
        for exclusion in file_exclusions(
            entry.name,
            workload.items[entry.item_id].descriptor.format,
            {a.decoder: a.findings[entry.item_id] for a in involved if entry.item_id in a.findings},
        )
        if not (exclusion.decoder == REFERENCE and entry.item_id in lacked)
    ]


def file_exclusions(
    path: str, file_format: str, findings: Mapping[str, Finding]
) -> Iterator[Exclusion]:
    """What is wrong with one file. `findings` are by decoder, the reference among them."""
    reference = findings[REFERENCE]
    readers = [name for name, finding in findings.items() if finding.status == "ok"]
    for name, finding in findings.items():
        if finding.status == "ok" or (name != REFERENCE and reference.status in OF_THE_FILE):
            continue
        reason = _explain(finding, file_format)
        if name == REFERENCE and readers and finding.status != "other-format":
            is_checked = all(findings[reader].verified for reader in readers)
            doubt = ", but Pillow is the reference, so those pixels cannot be checked"
            reason += f" (read by {', '.join(readers)}{'' if is_checked else doubt})"
        yield Exclusion(
            path=path,
            decoder=None if finding.status in OF_THE_FILE else name,
            kind="refused" if finding.status == "other-format" else finding.status,
            reason=reason,
        )


def _example(workload: Workload, audit: Audit, entry: ManifestEntry) -> str:
    file_format = workload.items[entry.item_id].descriptor.format
    return f"{printable(entry.name)}: {_explain(audit.findings[entry.item_id], file_format)}"


def _explain(finding: Finding, file_format: str) -> str:
    """The library's own words, unless there is a plainer cause."""
    if finding.status != "refused":
        return finding.detail
    if file_format == "empty":
        return "the file is empty"
    if file_format == "unknown":
        return "the file is not an image in a known format"
    if "MAX_TEXT_" in finding.detail:
        return (
            "the file is valid, but its profile or text is over Pillow's limit: raise "
            "PIL.PngImagePlugin.MAX_TEXT_CHUNK and MAX_TEXT_MEMORY in your script"
        )
    return finding.detail
