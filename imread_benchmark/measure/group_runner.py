"""Measure one turn group: start its processes, time them, and commit their bundles."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass

from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.text import printable
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.evidence.bundle import Bundle, commit_bundle
from imread_benchmark.evidence.campaign import Failure, PlannedRun
from imread_benchmark.evidence.documents import Disturbance, Events, Provenance, Runtime, Samples
from imread_benchmark.measure.disturbance import Counters
from imread_benchmark.measure.inputs import Inputs
from imread_benchmark.measure.process import RunProcess, live
from imread_benchmark.measure.session import Session
from imread_benchmark.measure.turns import Turns
from imread_benchmark.plans.plan import Plan
from imread_benchmark.worker.pauses import PausedError, unpaused

_MOST_PAUSES = 3
_PAUSED = "a signal, such as Ctrl-Z's, stopped a process during the timing"
_BUSY = "it uses the CPU while it waits, so it runs alone"


@dataclass(frozen=True)
class GroupRunner:
    session: Session
    plan: Plan
    label: str | None
    inputs: Inputs

    def run(self, group: list[PlannedRun]) -> None:
        """Afterwards each run has a bundle or a failure, and no process is left."""
        for tries in range(_MOST_PAUSES):
            if tries:
                self.session.progress.note(f"{_PAUSED}, so those runs are taken again")
            with suppress(PausedError):
                self._run_once(group)
                return
        for planned in group:
            self.fail(planned, f"{_PAUSED}, {_MOST_PAUSES} times in a row")

    def _run_once(self, group: list[PlannedRun]) -> None:
        with ExitStack() as attempts, Supervisor() as supervisor:
            processes = [self._process(planned, attempts) for planned in group]
            try:
                self._start(processes, supervisor)
                busy = [process for process in processes if not process.idles and group[1:]]
                for process in busy:
                    process.worker.child.close()
                    process.attempt.end("deferred", _BUSY)
                    processes.remove(process)
                disturbance = self._time(processes, supervisor)
            except PausedError:
                for process in processes:
                    process.attempt.end("interrupted", _PAUSED)
                raise
            for process in processes:
                self._record(process, processes, disturbance)
        for process in busy:
            self.run([process.planned])

    def fail(self, planned: PlannedRun, cause: str, log: str | None = None) -> None:
        Failure(cause=cause, log=log).write(self.session.root.failure(planned.run_key))

    def _process(self, planned: PlannedRun, attempts: ExitStack) -> RunProcess:
        subject = f"{planned.config}, block {planned.block}"
        attempt = attempts.enter_context(self.session.attempts.begin(planned.run_key, subject))
        return RunProcess(planned, self.plan, self.inputs.given(planned), attempt)

    def _start(self, processes: list[RunProcess], supervisor: Supervisor) -> None:
        parents = self.session.parents if self.plan.file.execution.start == "fork" else None

        def start(process: RunProcess) -> None:
            environment = self.session.environments.of(process.planned.config.decoder)
            process.start(supervisor, environment.interpreter, parents)

        def is_quick(process: RunProcess) -> bool:
            return not load_adapter(process.planned.config.decoder).contract.is_heavy

        # No more at once than there are cores, so that none spends its timeout on the others.
        supervisor.map(start, sorted(processes, key=is_quick), self.session.resources.cores)

    def _time(self, processes: list[RunProcess], supervisor: Supervisor) -> Disturbance:
        measurement, resources = self.plan.file.measurement, self.session.resources
        # Where it only sets the length of a short turn, it need not have the machine to itself.
        is_rough = all(measurement.checks_while_timed(p.planned.config) for p in processes)
        supervisor.map(RunProcess.calibrate, live(processes), resources.cores if is_rough else 1)
        before = Counters.read(resources.cpus)
        if processes:
            first = processes[0]
            turns = Turns(
                processes,
                first.item_count,
                measurement.minimum_timed_seconds,
                measurement.turn_seconds,
                self.plan.file.seed,
                first.planned.block,
            )
            with unpaused():  # the runs would not have met the same machine
                for _ in range(measurement.timed_passes_per_run):
                    turns.take_pass()
        after = Counters.read(resources.cpus)
        supervisor.map(RunProcess.finish, live(processes), resources.cores)
        # What a process used before it failed, or what its unseen workers used, is not known.
        known = all(not process.failure and process.report.knows_cpu_time for process in processes)
        return after.since(before, sum(p.cpu_seconds for p in processes) if known else None)

    def _record(
        self, process: RunProcess, group: list[RunProcess], disturbance: Disturbance
    ) -> None:
        session, planned = self.session, process.planned
        if process.failure:
            session.progress.note(f"failed: {planned.config}: {printable(process.failure)}")
            self.fail(planned, process.failure, process.attempt.log_text)
            return
        provenance = Provenance(
            **dict(self.plan.identity),
            run_key=planned.run_key,
            experiment_name=self.plan.file.experiment_name,
            label=self.label,
            config=planned.config,
            support_set_id=planned.support_set_id,
            item_count=process.item_count,
            block=planned.block,
            position=planned.position,
            turn_group=sorted(member.planned.run_key for member in group),
            environment=session.environments.of(planned.config.decoder).descriptor,
            platform=session.platform,
            runner=session.runner,
            started_at=process.attempt.outcome.started_at,
            layout=process.given.layout,
            campaign_is_sealed=True,
        )
        bundle = Bundle(
            run=provenance,
            samples=Samples(calibration=process.calibration, passes=process.passes),
            events=Events(phases=process.report.phases),
            runtime=Runtime(**dict(process.report), disturbance=disturbance),
        )
        commit_bundle(session.root, bundle)
        process.attempt.end("completed")
        session.root.failure(planned.run_key).unlink(missing_ok=True)
