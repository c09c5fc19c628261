"""Keep an artifact root and a store in step. Only what the one reader accepts goes either way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from imread_benchmark.core import files
from imread_benchmark.core.documents import DocumentError, NewerSchemaError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.evidence import reader as evidence
from imread_benchmark.evidence.bundle import MARKER, place_bundle
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.support_set import SupportSet
from imread_benchmark.evidence.workload import workload_name
from imread_benchmark.stores.commits import Commit, Commits

T = TypeVar("T")

RUNS, SUPPORT, CAMPAIGNS, WORKLOADS = "runs", "support", "campaigns", "workloads"
_DOCUMENT = "document.json"


@dataclass
class Mirror:
    root: ArtifactRoot
    commits: Commits
    progress: Progress
    damaged: dict[str, list[str]] = field(default_factory=dict)
    """The names in the store that have markers but no sound commit, and what is wrong."""
    rivals: set[str] = field(default_factory=set)
    """Runs of which the root and the store each hold a valid bundle of their own."""
    _support_sets: dict[str, SupportSet] = field(default_factory=dict)

    def names(self, folder: str) -> list[str]:
        return [name.removeprefix(f"{folder}/") for name in self.commits.names(folder)]

    def pull_support_set(self, support_set_id: str) -> None:
        if found := self._find(f"{SUPPORT}/{support_set_id}", _set_reader(support_set_id)):
            self.root.pin(self.root.support_set(support_set_id), found)

    def push_support_set(self, support_set_id: str) -> None:
        document = {_DOCUMENT: self.root.support_set(support_set_id).read_bytes()}
        self._push(f"{SUPPORT}/{support_set_id}", document, _set_reader(support_set_id))

    def push_records(self, record: CampaignRecord) -> None:
        """All that a campaign's bundles need to be valid, and what shows which are missing."""
        for support_set_id in sorted({run.support_set_id for run in record.runs}):
            self.push_support_set(support_set_id)
        workload = workload_name(record.dataset.package_id, record.dataset.workload_id)
        for folder, path, parse in (
            (WORKLOADS, self.root.workload(workload), evidence.parse_workload),
            (CAMPAIGNS, self.root.campaigns / record.file_name, evidence.parse_campaign),
        ):
            document = {_DOCUMENT: path.read_bytes()}
            self._push(f"{folder}/{path.stem}", document, _reader(parse, path))

    def pull_campaign(self, name: str) -> None:
        path = self.root.campaigns / f"{name}.json"
        found = self._find(f"{CAMPAIGNS}/{name}", _reader(evidence.parse_campaign, path))
        if found and not self._is_sound(path, lambda: evidence.load_campaign(path)):
            files.write_atomic(path, found)

    def pull_workload(self, name: str) -> None:
        path = self.root.workload(name)
        if found := self._find(f"{WORKLOADS}/{name}", _reader(evidence.parse_workload, path)):
            files.write_atomic(path, found)

    def pull_run(self, run_key: str) -> bool:
        """Whether a bundle was added to the root. A valid local one is never replaced."""
        found = self._find(f"{RUNS}/{run_key}", self._run_reader(run_key))
        if found is None:
            return False
        if self._is_sound(self.root.runs / run_key, lambda: self._local(run_key)):
            self._compare(run_key, found)
            return False
        place_bundle(self.root, run_key, found)
        self.root.failure(run_key).unlink(missing_ok=True)
        return True

    def push_run(self, run_key: str) -> bool:
        """Whether a commit was added to the store. Of two machines' bundles, the first stays."""
        earlier = self._push(f"{RUNS}/{run_key}", self._local(run_key), self._run_reader(run_key))
        if earlier:
            self._compare(run_key, earlier)
        return earlier is None

    def _find(self, name: str, load: Callable[[Commit], T]) -> T | None:
        found = self.commits.find(name, load)
        if found.damaged and found.value is None:
            self.damaged[name] = found.damaged
        return found.value

    def _push(
        self, name: str, contents: Mapping[str, bytes], load: Callable[[Commit], T]
    ) -> T | None:
        """Returns what was there already, if that is sound."""
        while (found := self.commits.find(name, load)).value is None:
            if self.commits.add(name, found.next_number, contents):
                for damage in found.damaged:
                    self.progress.note(f"superseded a damaged commit: {damage}")
                self.damaged.pop(name, None)
                break
        return found.value

    def _is_sound(self, path: Path, load: Callable[[], object]) -> bool:
        """Whether the root has a sound one. A damaged one goes to quarantine."""
        try:
            return path.exists() and load() is not None
        except NewerSchemaError:
            raise
        except DocumentError as error:
            moved = files.quarantine(path, self.root.path)
            self.progress.note(f"{path} is invalid ({error.message}); moved to {moved}")
            return False

    def _local(self, run_key: str) -> dict[str, bytes]:
        return self._checked(run_key, evidence.folder_reader(self.root.runs / run_key))

    def _run_reader(self, run_key: str) -> Callable[[Commit], dict[str, bytes]]:
        return lambda commit: self._checked(run_key, commit.read)

    def _checked(self, run_key: str, read: Callable[[str], bytes]) -> dict[str, bytes]:
        contents: dict[str, bytes] = {}
        evidence.load_bundle(
            self.root, run_key, lambda n: contents.setdefault(n, read(n)), self._support_sets
        )
        return contents

    def _compare(self, run_key: str, remote: Mapping[str, bytes]) -> None:
        if remote[MARKER] != (self.root.runs / run_key / MARKER).read_bytes():
            self.rivals.add(run_key)


def rivalry_text(count: int) -> str:
    return (
        f"for {plural(count, 'run')}, the root and the store hold different valid bundles, as when "
        "two machines measure one run. Each keeps its own; pull into a new root to get the store's."
    )


def _set_reader(support_set_id: str) -> Callable[[Commit], SupportSet]:
    return lambda commit: evidence.parse_support_set(
        commit.read(_DOCUMENT), Path(_DOCUMENT), support_set_id
    )


def _reader(parse: Callable[[bytes, Path], object], path: Path) -> Callable[[Commit], bytes]:
    def load(commit: Commit) -> bytes:
        parse(data := commit.read(_DOCUMENT), Path(path.name))
        return data

    return load
