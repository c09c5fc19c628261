"""The request that makes a VM, with its startup script. Pure: a dry run prints the same."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from imread_benchmark.fleet.gcp.machines import Machine, region_of
from imread_benchmark.fleet.gcp.records import Launch, LaunchFolder
from imread_benchmark.fleet.gcp.sizing import OPEN_FILES
from imread_benchmark.fleet.gcp.snapshot import BOOTSTRAP_GROUP, Snapshot
from imread_benchmark.stores import google
from imread_benchmark.stores.gcs import GcsStore

LABEL = "imread-benchmark"
"""`gcp status` and `gcp cancel` touch only VMs on which it is `campaign`."""
OURS = "campaign"
RESULTS_KEY = "imread-benchmark-results"
_SPARE_HOURS, _SPARE_FACTOR, _LONGEST_HOURS = 1, 3, 120 * 24


@dataclass(frozen=True)
class LaunchOptions:
    """What the user asks of `gcp launch`."""

    plan: Path
    project_root: Path
    groups: list[str]
    dataset_store: str
    dataset_descriptor: str
    results_store: str
    environment_store: str
    machine_types: list[str]
    zones: list[str]
    max_hours: float | None
    project: str
    spot: bool
    boot_disk_gb: int
    keep_on_failure: bool
    service_account: str
    subnetwork: str | None


@dataclass(frozen=True)
class Vm:
    name: str
    machine: Machine
    options: LaunchOptions
    launch: Launch
    estimated_hours: float
    snapshot: Snapshot
    sources: GcsStore
    results: GcsStore

    @property
    def max_hours(self) -> float:
        by_default = min(_SPARE_HOURS + _SPARE_FACTOR * self.estimated_hours, _LONGEST_HOURS)
        return self.options.max_hours or by_default

    @property
    def folder(self) -> LaunchFolder:
        return LaunchFolder(self.results, self.name)

    def instance(self, zone: str) -> dict[str, object]:
        """As the REST API spells it."""
        machine, options, labels = self.machine, self.options, {LABEL: OURS}
        network = {"network": "global/networks/default"}
        if options.subnetwork:
            network = {"subnetwork": f"regions/{region_of(zone)}/subnetworks/{options.subnetwork}"}
        disk = {
            "sourceImage": machine.image,
            "diskType": f"zones/{zone}/diskTypes/{machine.disk_type}",
            "diskSizeGb": str(options.boot_disk_gb),
            "labels": labels,
        }
        metadata = {"startup-script": self._script(zone), RESULTS_KEY: self.results.uri}
        migrates = machine.must_migrate and not options.spot
        return {
            "name": self.name,
            "machineType": f"zones/{zone}/machineTypes/{machine.name}",
            "labels": labels,
            "disks": [{"boot": True, "autoDelete": True, "initializeParams": disk}],
            # Without an access config it could not reach PyPI.
            "networkInterfaces": [
                network | {"nicType": "GVNIC", "accessConfigs": [{"type": "ONE_TO_ONE_NAT"}]}
            ],
            "serviceAccounts": [{"email": options.service_account, "scopes": [google.SCOPE]}],
            "metadata": {"items": [{"key": k, "value": value} for k, value in metadata.items()]},
            "scheduling": {
                "provisioningModel": "SPOT" if options.spot else "STANDARD",
                "maxRunDuration": {"seconds": str(round(3600 * self.max_hours))},
                "instanceTerminationAction": "DELETE",
                # A live migration would disturb a measurement. A restart resumes.
                "onHostMaintenance": "MIGRATE" if migrates else "TERMINATE",
                "automaticRestart": not options.spot,
            },
        }

    def _script(self, zone: str) -> str:
        given, project = google.endpoint(), quote(self.options.project, safe="")
        storage = given or "https://storage.googleapis.com"
        compute = given or "https://compute.googleapis.com"
        metadata = given or "http://metadata.google.internal"
        source = quote(self.sources.object_name(self.snapshot.key), safe="")
        folder = quote(self.results.object_name(self.folder.key("")), safe="")
        uv_url, uv_sha256 = self.snapshot.uv_wheel(self.machine.architecture)
        values = {
            "name": self.name,
            "zone": zone,
            "results_store": self.results.uri,
            "keep_on_failure": str(self.options.keep_on_failure).lower(),
            "group": BOOTSTRAP_GROUP,
            "open_files": str(OPEN_FILES),
            "source_url": f"{storage}/storage/v1/b/{self.sources.bucket_name}/o/{source}?alt=media",
            "source_sha256": self.snapshot.sha256,
            "uv_url": uv_url,
            "uv_sha256": uv_sha256,
            "upload_url": f"{storage}/upload/storage/v1/b/{self.results.bucket_name}/o"
            f"?uploadType=media&ifGenerationMatch=0&name={folder}",
            "instance_url": f"{compute}/compute/v1/projects/{project}/zones/{zone}"
            f"/instances/{self.name}",
            "token_url": f"{metadata}/computeMetadata/v1/instance/service-accounts/default/token",
        }
        lines = ["#!/bin/bash", *(f"{key}={shlex.quote(value)}" for key, value in values.items())]
        if given:
            lines.append(f"export {google.ENDPOINT}={shlex.quote(given)}")
        return "\n".join([*lines, Path(__file__).with_name("startup.sh").read_text()])
