"""What one decoder makes of each item of a workload, found in a child before any timing."""

from collections.abc import Callable, Mapping
from typing import Literal

from pydantic import Field

from imread_benchmark.core.documents import Document, Id
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.text import printable
from imread_benchmark.datasets.package import Workload
from imread_benchmark.measure.audit.decode_check import (
    DecodeCheck,
    Defect,
    DefectError,
    Finding,
    ItemLocation,
)

MAXIMUM_CRASHES = 3


class Audit(Document):
    kind: Literal["audit"] = "audit"
    decoder: str
    defect: Defect | None = None
    recipe: str | None = None
    findings: dict[str, Finding]
    checksum: Id | None = None
    source: str | None = Field(default=None, exclude=True)
    """Known only to the call that made the audit."""

    def sealed(self) -> "Audit":
        """With a checksum, so that a damaged copy is audited again and not believed."""
        bare = self.model_copy(update={"checksum": None})
        return self.model_copy(update={"checksum": hash_bytes(bare.to_bytes())})

    def items(self, status: str) -> set[str]:
        return {item_id for item_id, found in self.findings.items() if found.status == status}

    @property
    def verified_items(self) -> set[str]:
        return {k for k, found in self.findings.items() if found.status == "ok" and found.verified}

    @property
    def crashed(self) -> bool:
        return bool(self.items("crashed") or (self.defect and self.defect.kind == "crashed"))


def audit_workload(
    check: DecodeCheck, workload: Workload, reference: Callable[[], Mapping[str, Finding]]
) -> Audit:
    """`reference` gives Pillow's findings. It is called late, so that imports can overlap."""
    name = check.adapter.name
    findings: dict[str, Finding] = {}
    try:
        opened = check.start()
        known, crashes = reference(), 0
        for item_id, stored in workload.items.items():
            item = ItemLocation(workload.names[item_id], item_id, workload.tar, stored)
            findings[item_id] = finding = check.examine(item, known.get(item_id))
            crashes += finding.status == "crashed"
            if crashes == MAXIMUM_CRASHES:
                last = f"on {printable(item.name)} it {finding.detail}"
                raise DefectError(check.given_up(f"failed on {crashes} files; {last}"))
    except DefectError as error:
        return Audit(decoder=name, defect=error.defect, findings=findings)
    check.close()
    return Audit(decoder=name, recipe=opened.recipe, findings=findings, source=opened.source)
