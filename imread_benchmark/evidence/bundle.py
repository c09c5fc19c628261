"""A bundle: what must hold of it, the summary that follows from it, and its atomic commit."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.ids import hash_bytes, make_id
from imread_benchmark.evidence.campaign import RunKeys
from imread_benchmark.evidence.documents import (
    Events,
    Marker,
    Provenance,
    Runtime,
    Samples,
    Summary,
)
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.sources.on_disk import COLD_SHARE, WARM_SHARE

MARKER = "COMMITTED.json"
RUN, SAMPLES, EVENTS = "run.json", "samples.json", "events.json"
RUNTIME, SUMMARY = "runtime.json", "summary.json"


@dataclass(frozen=True)
class Bundle:
    run: Provenance
    samples: Samples
    events: Events
    runtime: Runtime

    @cached_property
    def summary(self) -> Summary:
        """One value for the run: all its items over all its timed seconds."""
        passes, runtime = self.samples.passes, self.runtime
        images = sum(sum(timed.turn_items) for timed in passes)
        seconds = sum(sum(timed.turn_nanoseconds) for timed in passes) / 1e9
        system = math.fsum(timed.system_seconds for timed in passes)
        cpu = system + math.fsum(timed.user_seconds for timed in passes)
        faults = sum(timed.minor_faults + timed.major_faults for timed in passes)
        known = runtime.knows_cpu_time
        return Summary(
            images=images,
            timed_seconds=seconds,
            images_per_second=images / seconds,
            cpu_seconds_per_image=cpu / images if known else None,
            system_share=system / cpu if known and cpu else None,
            page_faults_per_image=faults / images if known else None,
            peak_memory_bytes=sum(p.peak_memory_bytes for p in (runtime.process, *runtime.workers)),
        )

    def contradictions(self) -> Iterator[str]:
        """Ways in which the parts disagree. A sound bundle has none."""
        run, passes = self.run, self.samples.passes
        conditions = run.environment.environment_id, run.platform.platform_id, run.runner.runner_id
        keys = RunKeys(run.plan_id, *conditions, run.label)
        if run.run_key != keys.key(run.config, run.support_set_id, run.block):
            yield "the run key does not follow from the provenance"
        if run.run_key not in run.turn_group:
            yield "the run is not in its own turn group"
        if len(passes) != run.measurement.timed_passes_per_run:
            yield f"it has {len(passes)} passes, not {run.measurement.timed_passes_per_run}"
        for timed in passes:
            if len(timed.turn_items) != len(timed.turn_nanoseconds):
                yield "a turn lacks its count or its time"
            if timed.frozen_turns and not run.measurement.freezes(run.config):
                yield "it took frozen turns, which its schedule or its pipeline does not allow"
            # A turn of steps goes on to the end of its round.
            repeats, rest = divmod(sum(timed.turn_items), run.item_count)
            if repeats != timed.logical_repeats or (rest and not run.config.step):
                yield "a pass is not a whole number of traversals of the support set"
            if timed.logical_repeats < run.dataset.logical_repeat_factor:
                yield "a pass has fewer repeats than the plan asks for"
            if sum(timed.turn_nanoseconds) / 1e9 < run.measurement.minimum_timed_seconds:
                yield "a pass is shorter than minimum_timed_seconds"
        spans = {p.name: p.end_nanoseconds - p.start_nanoseconds for p in self.events.phases}
        if spans.get("timed", 0) < sum(sum(timed.turn_nanoseconds) for timed in passes):
            yield "the turns do not fit in the timed phase"
        if len({probe.pid for probe in self.runtime.workers}) != run.config.worker_processes:
            yield "the probes do not show the configuration's workers"
        probes = self.runtime.workers or [self.runtime.process]
        if run.config.threads and {p.decoder_threads for p in probes} != {run.config.threads}:
            yield "the probes do not show the configuration's thread count"
        if (pipeline := run.config.pipeline) and (source := pipeline.on_disk):
            yield from self._storage_contradictions(cold=source.is_cold)
            if (
                pipeline.may_change_pixels
                and len(self.runtime.squared_errors or ()) != run.item_count
            ):
                yield "it changes pixels, and it does not say how each image differs"
            errors = run.layout and run.layout.squared_errors
            if source.stored_as.is_lossy and len(errors or ()) != run.item_count:
                yield "its layout is lossy, and it does not say how each image differs"
        if bool(run.config.gpu) != bool(run.config.accelerator) and run.config.on_disk:
            yield "it does not name the GPU that it used"
        if pipeline and pipeline.step:
            yield from self._step_contradictions(pipeline)

    def _step_contradictions(self, pipeline: Pipeline) -> Iterator[str]:
        batch_size = pipeline.engine.batch_size
        for timed in self.samples.passes:
            waits = timed.reading.batch_wait_nanoseconds if timed.reading else []
            computes = timed.stepping.compute_nanoseconds if timed.stepping else []
            losses = timed.stepping.losses if timed.stepping else []
            whole = len(waits) == len(computes) == sum(timed.turn_items) / batch_size
            if not whole or len(losses) != (len(waits) if pipeline.model else 0):
                yield "it does not record every step"
            if sum(waits) + sum(computes) > sum(timed.turn_nanoseconds):
                yield "the steps do not fit in the turns"

    def _storage_contradictions(self, *, cold: bool) -> Iterator[str]:
        run = self.run
        if run.layout is None or run.layout.disk.medium != run.config.medium:
            yield "it does not pin a layout on the configuration's kind of disk"
        for timed in self.samples.passes:
            if not timed.reading or len(timed.reading.resident_shares) != len(timed.turn_items):
                yield "a turn does not record the state of the page cache"
                return
            shares = timed.reading.resident_shares
            once = max(timed.turn_items) <= run.item_count
            if cold and not (max(shares) <= COLD_SHARE and once and timed.reading.read_bytes):
                yield "it is labelled cold, but a turn was not"
            if not cold and min(shares) < WARM_SHARE:
                yield "it is labelled warm, but a turn was not"
            if sum(timed.reading.batch_wait_nanoseconds) > sum(timed.turn_nanoseconds):
                yield "the waits for batches do not fit in the turns"


def make_bundle_id(hashes: Mapping[str, str]) -> str:
    return make_id("bundle", hashes)


def commit_bundle(root: ArtifactRoot, bundle: Bundle) -> None:
    if contradiction := next(bundle.contradictions(), None):
        raise BenchmarkError(f"{bundle.run.config}: not committed: {contradiction}")
    documents = {
        RUN: bundle.run,
        SAMPLES: bundle.samples,
        EVENTS: bundle.events,
        RUNTIME: bundle.runtime,
        SUMMARY: bundle.summary,
    }
    contents = {name: document.to_bytes() for name, document in documents.items()}
    hashes = {name: hash_bytes(data) for name, data in contents.items()}
    marker = Marker(run_key=bundle.run.run_key, bundle_id=make_bundle_id(hashes), files=hashes)
    place_bundle(root, bundle.run.run_key, contents | {MARKER: marker.to_bytes()})


def place_bundle(root: ArtifactRoot, run_key: str, contents: Mapping[str, bytes]) -> None:
    """Build it outside `runs/`, marker last, then rename: a reader sees all of it or nothing."""
    with files.staging(root.path) as staged:
        for name in sorted(contents, key=lambda name: name == MARKER):
            files.write_synced(staged / name, contents[name])
        files.commit_directory(staged, root.runs / run_key)
