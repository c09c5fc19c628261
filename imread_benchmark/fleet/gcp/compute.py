"""The few calls to Compute Engine, with their errors in the user's terms."""

import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.fleet.gcp.machines import Machine
from imread_benchmark.fleet.gcp.request import LABEL, OURS, RESULTS_KEY
from imread_benchmark.stores import google

_CALL_SECONDS = 180
"""`wait` answers within two minutes."""
_DELETE_TRIES = 20
_NO_CAPACITY, _NO_QUOTA = "ZONE_RESOURCE_POOL_EXHAUSTED", "QUOTA_EXCEEDED"
_ROLES = "you need Compute Instance Admin (v1) and Service Account User, and the API enabled"


class ComputeError(BenchmarkError):
    """With no answer from the service, the request may or may not have taken effect."""

    def __init__(self, message: str, fix: str, status: int | None = None) -> None:
        super().__init__(message, fix)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether it is certain that nothing was done."""
        return type(self) is not ComputeError or 400 <= (self.status or 0) < 500


class NoCapacityError(ComputeError):
    """Another zone may have it."""


class NoQuotaError(ComputeError):
    """Another region may have it."""


@dataclass(frozen=True)
class Instance:
    name: str
    zone: str
    machine_type: str
    status: str
    created: str
    results_store: str | None
    is_ours: bool

    @classmethod
    def of(cls, found: Any) -> "Instance":
        return cls(
            name=found.name,
            zone=found.zone.rpartition("/")[2],
            machine_type=found.machine_type.rpartition("/")[2],
            status=found.status,
            created=found.creation_timestamp,
            results_store={item.key: item.value for item in found.metadata.items}.get(RESULTS_KEY),
            is_ours=found.labels.get(LABEL) == OURS,
        )


def named_project(given: str | None) -> str | None:
    return (
        given or os.environ.get("GOOGLE_CLOUD_PROJECT") or os.environ.get("CLOUDSDK_CORE_PROJECT")
    )


class Compute:
    def __init__(self, project: str | None) -> None:
        arguments, default = google.client_arguments()
        if not (found := named_project(project) or default):
            raise InputError("no project is named", "give --project, or set GOOGLE_CLOUD_PROJECT")
        from google.cloud import compute_v1

        self.project, self._api = found, compute_v1
        self._instances = compute_v1.InstancesClient(**arguments)
        self._operations = compute_v1.ZoneOperationsClient(**arguments)
        self._types = compute_v1.MachineTypesClient(**arguments)
        # Compute Engine says that a rate is exceeded with a 403.
        retry = google.retry_policy(lambda error: "rate limit exceeded" in str(error).lower())
        self._options: dict[str, Any] = {"retry": retry, "timeout": _CALL_SECONDS}

    def describe(self, machine: Machine) -> Machine:
        """With its real size, and the zones that offer it."""
        request = {"project": self.project, "filter": f'name = "{machine.name}"'}
        with self._failures(f"{machine.name} cannot be looked up"):
            scopes = self._types.aggregated_list(request, **self._options)
            found = [
                t for _, scope in scopes for t in scope.machine_types if t.name == machine.name
            ]
        if not found:
            fix = "`gcloud compute machine-types list` shows them; a custom type cannot be used"
            raise InputError(f"no zone offers the machine type {machine.name}", fix)
        return replace(
            machine,
            cpus=found[0].guest_cpus,
            memory=found[0].memory_mb * 2**20,
            is_arm=found[0].architecture == "ARM64" or machine.is_arm,
            zones=tuple(offer.zone.rpartition("/")[2] for offer in found),
        )

    def insert(self, zone: str, instance: Mapping[str, object]) -> None:
        resource = self._api.Instance.from_json(json.dumps(instance))
        request = self._change(zone) | {"instance_resource": resource}
        with self._failures(doing := f"making {instance['name']} in {zone}"):
            operation = self._instances.insert_unary(request, **self._options)
        self._finish(operation, zone, doing)

    def delete(self, zone: str, name: str) -> None:
        """One that is gone is no error. One that is removing itself may answer "not ready"."""
        for tries_left in reversed(range(_DELETE_TRIES)):
            request = self._change(zone) | {"instance": name}
            try:
                with self._failures(doing := f"deleting {name}"):
                    operation = self._instances.delete_unary(request, **self._options)
                    self._finish(operation, zone, doing)
                return
            except ComputeError as error:
                if not self.get(zone, name):
                    return
                if error.status != 400 or not tries_left:
                    raise
            time.sleep(google.retry_seconds() / 8)

    def get(self, zone: str, name: str) -> Instance | None:
        request = {"project": self.project, "zone": zone, "instance": name}
        try:
            with self._failures(f"{name} cannot be looked up"):
                return Instance.of(self._instances.get(request, **self._options))
        except ComputeError as error:
            if error.status == 404:
                return None
            raise

    def ours(self) -> list[Instance]:
        request = {"project": self.project, "filter": f'labels.{LABEL} = "{OURS}"'}
        with self._failures("the VMs cannot be listed"):
            scopes = self._instances.aggregated_list(request, **self._options)
            found = [Instance.of(vm) for _, scope in scopes for vm in scope.instances]
        return sorted((vm for vm in found if vm.is_ours), key=lambda vm: vm.name)

    def _change(self, zone: str) -> dict[str, Any]:
        """With a request ID, a retry whose first try did land does nothing twice."""
        return {"project": self.project, "zone": zone, "request_id": str(uuid.uuid4())}

    def _finish(self, operation: Any, zone: str, doing: str) -> None:
        """`wait` may return early, and does not raise for an operation that failed.

        `result()` of the plain calls would poll through another client, at Google's endpoint.
        """
        while operation.status != self._api.Operation.Status.DONE:
            time.sleep(google.retry_seconds() / 240)
            request = {"project": self.project, "zone": zone, "operation": operation.name}
            try:
                operation = self._operations.wait(request, **self._options)
            except google.client_errors() as error:
                raise _error(f"{doing}: {google.first_line(error)}", set(), None) from error
        if errors := list(operation.error.errors):
            codes, status = {e.code for e in errors}, operation.http_error_status_code or 400
            raise _error(f"{doing}: {errors[0].message or errors[0].code}", codes, status)

    @contextmanager
    def _failures(self, doing: str) -> Iterator[None]:
        try:
            yield
        except google.client_errors() as error:
            said, status = google.first_line(error), google.status_of(error)
            reasons = {e.get("reason") for e in getattr(error, "errors", None) or ()}
            codes = {_NO_QUOTA} if "quotaExceeded" in reasons else set()
            raise _error(f"{doing}: {said}", codes, status) from error


def _error(message: str, codes: set[str], status: int | None) -> ComputeError:
    if any(code.startswith(_NO_CAPACITY) for code in codes):
        return NoCapacityError(message, "try later, or give a --zone in another region", status)
    if _NO_QUOTA in codes:
        return NoQuotaError(
            message, "ask for more quota, or give a --zone in another region", status
        )
    fixes = {401: google.LOG_IN, 403: _ROLES, 404: "check --project and --subnetwork"}
    if status and 400 <= status < 500:
        return ComputeError(message, fixes.get(status, "fix that, and try again"), status)
    fix = "see `imread-benchmark gcp status` before you try again"
    return ComputeError(f"{message} (with no clear answer, the VM may exist)", fix, status)
