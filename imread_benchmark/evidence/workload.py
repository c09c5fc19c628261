"""What a workload is made of, kept beside its bundles so that no reader needs the package."""

from typing import Literal, Self

from imread_benchmark.core.documents import Document
from imread_benchmark.datasets.image_stats import ImageStats, Tally
from imread_benchmark.datasets.package import Package, PackageDescriptor, Workload


class WorkloadRecord(Document):
    kind: Literal["workload"] = "workload"
    package: PackageDescriptor
    """Its ID follows from its contents, so the provenance that it declares cannot be edited."""
    workload_id: str
    makeup: ImageStats

    @classmethod
    def of(cls, package: Package, workload_id: str, workload: Workload) -> Self:
        tally = Tally()
        for entry in workload.entries:
            item = workload.items[entry.item_id]
            tally.add(item.descriptor, item.size)
        return cls(package=package.descriptor, workload_id=workload_id, makeup=tally.stats())

    @property
    def name(self) -> str:
        return workload_name(self.package.package_id, self.workload_id)


def workload_name(package_id: str, workload_id: str) -> str:
    return f"{package_id}-{workload_id}"
