"""A campaign's remote store: resume from it, and send each bundle up while nothing is timed."""

import time
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.campaign import CampaignRecord, PlannedRun
from imread_benchmark.measure.mirror import CAMPAIGNS, RUNS, Mirror, rivalry_text
from imread_benchmark.stores.store import MissingObjectError, StoreError

_MEASURING_FOR_RETRYING = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 60


@dataclass
class Remote:
    mirror: Mirror
    pulled: int = 0
    uploaded: int = 0
    pending: list[str] = field(default_factory=list)
    """Runs whose bundle is only local."""
    outage: str | None = None
    _left_alone_until: float = 0.0

    def prepare(self, support_set_id: str | None) -> None:
        """Before the audits: a store that fails now is more likely mistyped than down."""
        store = self.mirror.commits.store
        if store.check_writable():
            self.mirror.progress.note(f"{store.uri} is a new store; if it should not be, mount it")
        if support_set_id:  # a follow-up's, which another machine may have pinned
            self.mirror.pull_support_set(support_set_id)

    def pull_records(self, campaign_id: str) -> None:
        """So that a campaign which another machine began shorter is known as lengthened."""
        for name in self.mirror.names(CAMPAIGNS):
            if name.partition("-")[0] == campaign_id:
                self.mirror.pull_campaign(name)

    def begin(self, record: CampaignRecord, done: Container[str]) -> None:
        """Send the records, and then those of its runs whose keys are in `done`."""
        self.mirror.push_records(record)
        self.pending += [run.run_key for run in record.runs if run.run_key in done]
        self._flush()

    def resume(self, missing: list[PlannedRun]) -> list[PlannedRun]:
        """Fetch what the store has of these runs, and return the rest."""
        stored = set(self.mirror.names(RUNS))
        left = [r for r in missing if not (r.run_key in stored and self.mirror.pull_run(r.run_key))]
        self.pulled += len(missing) - len(left)
        for causes in self.mirror.damaged.values():
            self.mirror.progress.note(f"damaged in the store, so measured again: {causes[-1]}")
        return left

    def send(self, runs: Iterable[PlannedRun]) -> None:
        """Never raises for the store: what it does not take now, it is offered again."""
        self.pending += [r.run_key for r in runs if (self.mirror.root.runs / r.run_key).is_dir()]
        if time.monotonic() >= self._left_alone_until:
            self.offer()

    def drain(self, patience_seconds: float) -> None:
        """Wait for a store that is down to take what is left."""
        deadline, pause = time.monotonic() + patience_seconds, _FIRST_PAUSE_SECONDS
        while self.pending and time.monotonic() + pause < deadline:
            time.sleep(pause)
            self.offer()
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def offer(self) -> None:
        began = time.monotonic()
        try:
            self._flush()
        except (StoreError, MissingObjectError, OSError) as error:
            # Its retries may have taken minutes, which must not be spent again after every run.
            self._left_alone_until = began + _MEASURING_FOR_RETRYING * (time.monotonic() - began)
            cause = error.message if isinstance(error, BenchmarkError) else str(error)
            if self.outage is None:
                self.mirror.progress.note(f"warning: {cause}; bundles stay here for now")
            self.outage = cause

    def record(self) -> dict[str, object]:
        return {
            "store": self.mirror.commits.store.uri,
            "pulled": self.pulled,
            "uploaded": self.uploaded,
            "pending": len(self.pending),
            "rival_run_keys": sorted(self.mirror.rivals),
        }

    def finish(self) -> None:
        if rivals := self.mirror.rivals:
            self.mirror.progress.note(f"warning: {rivalry_text(len(rivals))}")
        if self.pending and self.outage:
            message = f"{plural(len(self.pending), 'bundle')} not uploaded: {self.outage}"
            raise StoreError(
                message, "they are safe here; once the store is back, the same command sends them"
            )

    def _flush(self) -> None:
        while self.pending:
            self.mirror.commits.store.check_still_there()
            self.uploaded += self.mirror.push_run(self.pending[0])
            del self.pending[0]
        self.outage = None
