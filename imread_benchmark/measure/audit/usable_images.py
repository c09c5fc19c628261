"""Which images of a workload can give a crop, each with its LR if it is one of a pair."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imread_benchmark.datasets.package import ManifestEntry, Workload
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.layouts.listing import keyed
from imread_benchmark.layouts.pairs import match_pairs, scale_mismatch
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.pipeline.pipeline import Pipeline


@dataclass(frozen=True)
class Audited:
    workload: Workload
    audits: Mapping[str, Audit]

    def size(self, entry: ManifestEntry) -> tuple[int, int] | None:
        finding = self.audits[REFERENCE].findings[entry.item_id]
        return (finding.height, finding.width) if finding.status == "ok" else None

    def by_key(self) -> dict[str, ManifestEntry]:
        entries = {entry.name: entry for entry in self.workload.entries}
        return {key: entries[name] for key, name in keyed(entries, self.workload.tar).items()}


@dataclass
class UsableImages:
    sides: list[Audited]
    """HR, then LR."""
    scale: int
    partners: dict[str, ManifestEntry] = field(default_factory=dict)
    """By the HR image's name."""
    unsuitable: dict[str, Exclusion] = field(default_factory=dict)
    """By item ID."""

    def entries(self, item_ids: list[str]) -> list[list[ManifestEntry]]:
        """For each image of a support set, its own entry and its LR's."""
        wanted = set(item_ids)
        kept = [entry for entry in self.sides[0].workload.entries if entry.item_id in wanted]
        return [[entry, self.partners[entry.name]] if self.partners else [entry] for entry in kept]


def find_usable_images(pipeline: Pipeline, sides: list[Audited]) -> UsableImages:
    usable, (hr, *lr) = UsableImages(sides, pipeline.scale or 1), sides
    if lr:
        high, low = hr.by_key(), lr[0].by_key()
        pairing = match_pairs(high, low, scale=usable.scale)
        usable.partners = {high[key].name: low[other] for key, other in pairing.partners.items()}
    for entry in hr.workload.entries:
        reference, size = hr.audits[REFERENCE].findings[entry.item_id], hr.size(entry)
        cause = _cause(usable, pipeline, entry, size) if size else None
        if reference.status == "other-format":
            cause = f"Pillow, which checks every layout, {reference.detail}"
        if cause:
            exclusion = Exclusion(path=entry.name, decoder=None, kind="unsuitable", reason=cause)
            usable.unsuitable.setdefault(entry.item_id, exclusion)
    return usable


def _cause(
    usable: UsableImages, pipeline: Pipeline, entry: ManifestEntry, size: tuple[int, int]
) -> str | None:
    for lr in usable.sides[1:]:
        if (partner := usable.partners.get(entry.name)) is None:
            return f"has no LR in the workload {pipeline.on_disk and pipeline.on_disk.lr_workload}"
        for name, audit in lr.audits.items():
            finding = audit.findings.get(partner.item_id)
            measured = not usable.sides[0].audits[name].defect
            if measured and not (finding and finding.status == "ok"):
                detail = finding.detail if finding else "it was given up"
                return f"{name} fails on its LR, {partner.name}: {detail}"
        if cause := scale_mismatch(size, lr.size(partner) or (0, 0), usable.scale):
            return cause
    if min(size) < pipeline.least_side:
        return f"{size[1]}x{size[0]} is smaller than the crop of {pipeline.least_side}"
    return None
