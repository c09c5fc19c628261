"""From audits to support sets and exclusions. Pure functions."""

from collections.abc import Iterable, Iterator, Mapping

from imread_benchmark.artifacts.support_set import Exclusion, SupportSet
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.text import printable
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import REFERENCE, load_adapter
from imread_benchmark.support.audit import Audit
from imread_benchmark.support.examiner import Finding


def check_reference(workload: Workload, audits: Mapping[str, Audit]) -> None:
    """Without Pillow's pixels, no others can be checked."""
    reference = audits[REFERENCE]
    if defect := reference.defect:
        raise BenchmarkError(f"{REFERENCE}, the reference, {defect.cause}", defect.fix)
    if not reference.items("ok"):
        first = workload.entries[0]
        example = f"{printable(first.name)}: {_reason(workload, reference, first.item_id)}"
        message = f"no file can be measured: Pillow, the reference, reads none ({example})"
        raise InputError(message, "check that the files are whole JPEGs")


def accepted(audits: Mapping[str, Audit], names: Iterable[str]) -> set[str]:
    """The items that all these decoders get right. That takes the reference's word."""
    return audits[REFERENCE].items("ok").intersection(*(audits[name].items("ok") for name in names))


def support_set(workload: Workload, survivors: set[str]) -> SupportSet:
    ordered = [entry.item_id for entry in workload.entries if entry.item_id in survivors]
    return SupportSet(manifest_id=workload.manifest_id, item_ids=ordered)


def shortfall(workload: Workload, audits: Mapping[str, Audit], name: str) -> str | None:
    """Says so if a decoder fails on most of what the reference reads."""
    readable, own = accepted(audits, []), accepted(audits, [name])
    total = sum(entry.item_id in readable for entry in workload.entries)
    failed = [
        entry
        for entry in workload.entries
        if entry.item_id in readable and entry.item_id not in own
    ]
    if 2 * len(failed) <= total:
        return None
    example = _reason(workload, audits[name], failed[0].item_id)
    return f"cannot read {len(failed)} of {total} files ({printable(failed[0].name)}: {example})"


def exclusions(
    workload: Workload, audits: Mapping[str, Audit], names: Iterable[str]
) -> list[Exclusion]:
    """Every file, under its own name, that one of these decoders or the reference fails on."""
    involved = [audits[name] for name in sorted({REFERENCE, *names})]
    return [
        exclusion
        for entry in workload.entries
        for exclusion in file_exclusions(
            entry.name,
            workload.items[entry.item_id].descriptor.format,
            {a.decoder: a.findings[entry.item_id] for a in involved if entry.item_id in a.findings},
        )
    ]


def file_exclusions(
    path: str, file_format: str, findings: Mapping[str, Finding]
) -> Iterator[Exclusion]:
    """What is wrong with one file. `findings` are by decoder, the reference among them."""
    if (reference := findings[REFERENCE]).status == "too-large":
        yield Exclusion(path=path, decoder=None, kind="too-large", reason=reference.detail)
        return
    readers = [name for name, finding in findings.items() if finding.status == "ok"]
    for name, finding in findings.items():
        if finding.status != "ok":
            reason = _explain(name, finding, file_format)
            if name == REFERENCE and readers:
                reason += (
                    f" (read by {', '.join(readers)}, but Pillow is the reference,"
                    " so those pixels cannot be checked)"
                )
            yield Exclusion(path=path, decoder=name, kind=finding.status, reason=reason)


def _reason(workload: Workload, audit: Audit, item_id: str) -> str:
    file_format = workload.items[item_id].descriptor.format
    return _explain(audit.decoder, audit.findings[item_id], file_format)


def _explain(decoder: str, finding: Finding, file_format: str) -> str:
    """The library's own words, unless the file's header gives a plainer cause."""
    if finding.status != "refused":
        return finding.detail
    if file_format == "empty":
        return "the file is empty"
    if file_format == "unknown":
        return "the file is neither a JPEG nor a PNG"
    if file_format not in load_adapter(decoder).contract.formats:
        return f"does not read {file_format.upper()} files"
    return finding.detail
