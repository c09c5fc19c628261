"""The one reader of an artifact root. Whatever it returns as a bundle has passed every check."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.core.documents import (
    D,
    DocumentError,
    NewerSchemaError,
    parse_document,
    read_document,
    read_stored,
)
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.ids import ID_PATTERN, hash_bytes
from imread_benchmark.evidence import bundle as layout
from imread_benchmark.evidence.bundle import MARKER, Bundle, make_bundle_id
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.documents import (
    Events,
    Marker,
    Provenance,
    Runtime,
    Samples,
    Summary,
)
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.support_set import SupportSet
from imread_benchmark.evidence.workload import WorkloadRecord, workload_name
from imread_benchmark.plans.plan import DatasetIdentity

_FILE_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True)
class Invalid:
    path: Path
    cause: str
    newer: bool = False
    """It may be sound: only a later release can tell."""


@dataclass
class Evidence:
    root: ArtifactRoot
    bundles: dict[str, Bundle] = field(default_factory=dict)
    """By run key."""
    bundle_ids: dict[str, str] = field(default_factory=dict)
    """By run key."""
    campaigns: dict[str, CampaignRecord] = field(default_factory=dict)
    """The longest record of each."""
    invalid: list[Invalid] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)
    """Stray files, and copies of bundles."""


def load_root(root: ArtifactRoot) -> Evidence:
    if not root.path.is_dir():
        raise InputError(f"{root.path}: no such directory", "give a campaign's artifact root")
    evidence = Evidence(root)
    support_sets: dict[str, SupportSet] = {}
    for path in sorted(root.runs.iterdir(), key=str) if root.runs.is_dir() else ():
        try:
            if _is_stray(path):
                evidence.ignored.append(path)
            else:
                read = folder_reader(path)
                bundle, bundle_id = load_bundle(root, path.name, read, support_sets)
                evidence.bundles[path.name], evidence.bundle_ids[path.name] = bundle, bundle_id
        except DocumentError as error:
            evidence.invalid.append(_invalid(path, error))
    for path in sorted(root.campaigns.glob("*.json")):
        try:
            if re.fullmatch(r"[0-9a-f]{64}-\d+", path.stem):
                _add_campaign(evidence, path)
            else:
                evidence.ignored.append(path)
        except DocumentError as error:
            evidence.invalid.append(_invalid(path, error))
    return evidence


def unplanned(evidence: Evidence) -> list[str]:
    """The keys of the bundles that no campaign record lists."""
    planned = {run.run_key for record in evidence.campaigns.values() for run in record.runs}
    return sorted(evidence.bundles.keys() - planned)


def check_not_empty(evidence: Evidence) -> None:
    if not (evidence.campaigns or evidence.bundles or evidence.invalid):
        fix = "give the --artifact-root of a campaign that has passed its audits"
        raise InputError(f"{evidence.root.path}: records no campaign", fix)


def check_valid(evidence: Evidence) -> None:
    if evidence.invalid:
        causes = "\nerror: ".join(f"{bad.path}: {bad.cause}" for bad in evidence.invalid)
        raise BenchmarkError(
            causes, "run the campaign again to replace its bundles; move any others away"
        )


def check_whole(evidence: Evidence) -> None:
    """Before anything is selected: what is invalid or unplanned might have belonged."""
    check_valid(evidence)
    if keys := unplanned(evidence):
        more = f", nor {len(keys) - 1:,} more" if keys[1:] else ""
        message = f"{evidence.root.runs / keys[0]}: no campaign record lists this bundle{more}"
        fix = (
            "without it a missing block cannot be seen: copy campaigns/ too, or run the plan again"
        )
        raise BenchmarkError(message, fix)


def load_workload(root: ArtifactRoot, dataset: DatasetIdentity) -> WorkloadRecord | None:
    """None if it is missing or damaged. No measured value rests on it."""
    path = root.workload(workload_name(dataset.package_id, dataset.workload_id))
    try:
        return parse_workload(read_stored(path), path)
    except DocumentError:
        return None


def parse_workload(data: bytes, path: Path) -> WorkloadRecord:
    record = parse_document(WorkloadRecord, data, path)
    summary = record.package.workloads.get(record.workload_id)
    if record.name != path.stem or not summary or summary.item_count != record.makeup.file_count:
        raise DocumentError("its contents do not match its name")
    return record


def load_support_set(root: ArtifactRoot, support_set_id: str) -> SupportSet:
    path = root.support_set(support_set_id)
    return parse_support_set(read_stored(path), path, support_set_id)


def parse_support_set(data: bytes, path: Path, support_set_id: str) -> SupportSet:
    found = parse_document(SupportSet, data, path)
    if found.support_set_id != support_set_id:
        raise DocumentError(f"{path}: its contents do not match its ID")
    return found


def load_campaign(path: Path) -> CampaignRecord:
    return parse_campaign(read_stored(path), path)


def parse_campaign(data: bytes, path: Path) -> CampaignRecord:
    record = parse_document(CampaignRecord, data, path)
    if record.file_name != path.name:
        raise DocumentError("its contents do not match its name")
    return record


def folder_reader(bundle: Path) -> Callable[[str], bytes]:
    def read(name: str) -> bytes:
        try:
            with open(f"{bundle}/{name}", "rb", buffering=0) as file:  # pathlib costs as much again
                return file.read()
        except OSError as error:
            raise DocumentError(f"{name}: {error.strerror}") from error

    return read


def _invalid(path: Path, error: DocumentError) -> Invalid:
    cause = error.message.removeprefix(f"{path}/").removeprefix(f"{path}: ")
    return Invalid(path, cause, newer=isinstance(error, NewerSchemaError))


def _is_stray(path: Path) -> bool:
    """A bundle is named by its run key. Under another name, only a marker makes it of interest."""
    if re.match(ID_PATTERN, path.name):
        return False
    if path.name.startswith(".") or not (path / MARKER).is_file():
        return True
    return path.with_name(read_document(Marker, path / MARKER).run_key).is_dir()  # a copy


def load_bundle(
    root: ArtifactRoot,
    run_key: str,
    read: Callable[[str], bytes],
    support_sets: dict[str, SupportSet],
) -> tuple[Bundle, str]:
    """With its ID. `read` gives its files, from a folder or a store. `support_sets` is a cache."""
    marker = parse_document(Marker, read(MARKER), MARKER)
    if marker.run_key != run_key:
        raise DocumentError(f"it holds the run {marker.run_key}, and must have that name")
    if marker.bundle_id != make_bundle_id(marker.files):
        raise DocumentError(f"{MARKER}: bundle_id does not follow from the hashes")
    payloads = {name: _read_payload(read, name, digest) for name, digest in marker.files.items()}

    def parse(model: type[D], name: str) -> D:
        if name not in payloads:
            raise DocumentError(f"{MARKER}: does not list {name}")
        return parse_document(model, payloads[name], name)

    bundle = Bundle(
        run=parse(Provenance, layout.RUN),
        samples=parse(Samples, layout.SAMPLES),
        events=parse(Events, layout.EVENTS),
        runtime=parse(Runtime, layout.RUNTIME),
    )
    run = bundle.run
    if run.run_key != marker.run_key:
        raise DocumentError(f"{layout.RUN}: belongs to another run")
    if contradiction := next(bundle.contradictions(), None):
        raise DocumentError(contradiction)
    if parse(Summary, layout.SUMMARY) != bundle.summary:
        raise DocumentError(f"{layout.SUMMARY}: the statistics do not follow from the samples")
    if run.support_set_id not in support_sets:
        try:
            support_sets[run.support_set_id] = load_support_set(root, run.support_set_id)
        except DocumentError as error:
            raise DocumentError(
                f"its support set is missing or damaged: {error.message}"
            ) from error
    support = support_sets[run.support_set_id]
    if (support.manifest_id, len(support.item_ids)) != (run.dataset.manifest_id, run.item_count):
        raise DocumentError("its support set has another manifest or another number of items")
    return bundle, marker.bundle_id


def _read_payload(read: Callable[[str], bytes], name: str, digest: str) -> bytes:
    if not _FILE_NAME.fullmatch(name):
        raise DocumentError(f"{MARKER}: lists {name!r}, which is not a file of the bundle")
    if hash_bytes(data := read(name)) != digest:
        raise DocumentError(f"{name}: does not match its hash")
    return data


def _add_campaign(evidence: Evidence, path: Path) -> None:
    record, campaigns = load_campaign(path), evidence.campaigns
    bundles = filter(None, (evidence.bundles.get(run.run_key) for run in record.runs))
    if not record.checksum and any(bundle.run.campaign_is_sealed for bundle in bundles):
        raise DocumentError("it was edited: its checksum is gone")
    known = campaigns.get(record.campaign_id)
    if known is None or known.repetitions < record.repetitions:
        campaigns[record.campaign_id] = record
