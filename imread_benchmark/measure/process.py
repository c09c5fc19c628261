"""One run's process, as the coordinator sees it. Its failure is its own: the others go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.core.ids import seeded_rank
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.environments.interpreter import Interpreter, Worker
from imread_benchmark.environments.parents import Parents, slow_imports, starter
from imread_benchmark.evidence.attempts import Attempt
from imread_benchmark.evidence.campaign import PlannedRun
from imread_benchmark.evidence.documents import (
    Calibration,
    Cost,
    Pass,
    Phase,
    Processes,
    Reading,
    Retake,
    Stepping,
)
from imread_benchmark.measure.inputs import Given
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.plan import Plan
from imread_benchmark.worker.pauses import PausedError

_DECODE_TRIAL = "imread_benchmark.worker.decode_trial:DecodeTrial"
_CHECKED_DECODE_TRIAL = "imread_benchmark.worker.decode_trial:CheckedDecodeTrial"
_PIPELINE_TRIAL = "imread_benchmark.worker.pipeline_trial:PipelineTrial"
# Small messages: freeing a large one would change how glibc serves the worker afterwards.
_ROWS_PER_MESSAGE = 128
_EXIT_SECONDS = 10


class _Prepared(Record):
    idles: bool


class _Turn(Cost):
    items: int
    nanoseconds: int
    core: int | None
    reading: Reading | None = None
    stepping: Stepping | None = None
    all_cpu_seconds: float
    """With the work off the clock, which must not pass for another program's."""


class Report(Processes):
    phases: list[Phase]


@dataclass(eq=False)
class RunProcess:
    planned: PlannedRun
    plan: Plan
    given: Given
    attempt: Attempt
    worker: Worker = field(init=False)
    calibration: Calibration = field(init=False)
    report: Report = field(init=False)
    idles: bool = True
    failure: str | None = None
    passes: list[Pass] = field(default_factory=list)
    cpu_seconds: float = 0.0
    last_core: int | None = None
    pass_nanoseconds: int = 0
    """Timed so far in the pass that is under way."""
    _turns: list[_Turn] = field(default_factory=list)
    _retakes: list[Retake] = field(default_factory=list)
    _frozen_turns: int | None = None

    @property
    def is_frozen(self) -> bool:
        return self.plan.file.measurement.freezes(self.planned.config)

    @property
    def item_count(self) -> int:
        return len(self.given.rows)

    def start(
        self, supervisor: Supervisor, interpreter: Interpreter, parents: Parents | None
    ) -> None:
        """Start the process, and have it import, load, validate and warm up."""
        config, file = self.planned.config, self.plan.file
        timeout = file.execution.run_timeout_seconds
        start_worker = starter(interpreter, parents, _shared_imports(config))
        if parents and config.script:
            start_worker = parents.fork_script
        with self._watched():
            self.worker = start_worker(supervisor, "harness:Harness", self.attempt.log, timeout)
            seed = int.from_bytes(seeded_rank(file.seed, self.planned.block)[:8])
            if parents:
                self.worker.call("pad_heap", Record, seed=seed)
            target = load_adapter(config.decoder).target
            trial, arguments = _DECODE_TRIAL, self.given.arguments
            if config.pipeline:
                trial, arguments = _PIPELINE_TRIAL, {"settings": config.settings, **arguments}
            elif file.measurement.checks_while_timed(config):
                trial, arguments = _CHECKED_DECODE_TRIAL, {"warm_up": self.given.warm_up}
            opening = {"decoder": target, "threads": config.threads, "trial": trial}
            self.worker.call("open", Record, **opening, is_frozen=self.is_frozen)
            for start in range(0, self.item_count, _ROWS_PER_MESSAGE):
                rows = self.given.rows[start : start + _ROWS_PER_MESSAGE]
                self.worker.call("load", Record, tar=self.given.tar, rows=rows)
            self.idles = self.worker.call(
                "prepare",
                _Prepared,
                arguments=arguments,
                seed=seed,
                warmup_passes=file.measurement.warmup_passes,
                repeats=file.dataset.logical_repeat_factor,
            ).idles

    def calibrate(self) -> None:
        """A flow needs none. It ends by itself, and what it took stands for its calibration."""
        if not self.is_frozen:
            with self._watched():
                self.calibration = self.worker.call(
                    "calibrate",
                    Calibration,
                    minimum_seconds=self.plan.file.measurement.minimum_timed_seconds,
                    repeats=self.plan.dataset.logical_repeat_factor,
                )

    def take_turn(self, start: int, count: int, lead_in: int = 0, core: int | None = None) -> None:
        with self._watched():
            turn = self.worker.call(
                "turn", _Turn, start=start, count=count, lead_in=lead_in, core=core
            )
            self._add(turn)

    def begin_flow(self, clock: int) -> None:
        """It flows whenever it is not stopped. `clock` is the file that says how long it was."""
        with self._watched():
            self.worker.send(
                "flow",
                [clock],
                number=len(self.passes),
                repeats=self.plan.dataset.logical_repeat_factor,
                seconds=self.plan.file.measurement.minimum_timed_seconds,
            )

    def end_flow(self, turn_count: int) -> None:
        with self._watched():
            self._add(turn := self.worker.receive(_Turn))
            self._frozen_turns = turn_count
            self.calibration = Calibration(
                logical_repeats=turn.items // self.item_count,
                seconds_per_item=turn.nanoseconds / 1e9 / turn.items,
                fixed_seconds=0,
            )

    def _add(self, turn: _Turn) -> None:
        self._turns.append(turn)
        self.last_core = turn.core
        self.pass_nanoseconds += turn.nanoseconds
        self.cpu_seconds += turn.all_cpu_seconds

    def set_turn_aside(self) -> None:
        turn = self._turns.pop()
        self.pass_nanoseconds -= turn.nanoseconds
        self._retakes.append(Retake(turn=len(self._turns), nanoseconds=turn.nanoseconds))

    def end_pass(self) -> None:
        turns, counts = self._turns, [turn.items for turn in self._turns]
        self.passes.append(
            Pass(
                logical_repeats=sum(counts) // self.item_count,
                turn_items=counts,
                turn_nanoseconds=[turn.nanoseconds for turn in turns],
                user_seconds=sum(turn.user_seconds for turn in turns),
                system_seconds=sum(turn.system_seconds for turn in turns),
                minor_faults=sum(turn.minor_faults for turn in turns),
                major_faults=sum(turn.major_faults for turn in turns),
                reading=_joined_readings([turn.reading for turn in turns if turn.reading]),
                stepping=_joined_steps([turn.stepping for turn in turns if turn.stepping]),
                retakes=self._retakes,
                frozen_turns=self._frozen_turns,
            )
        )
        self._turns, self._retakes, self.pass_nanoseconds = [], [], 0

    def finish(self) -> None:
        with self._watched("after it was timed: "):
            self.worker.call("recheck", Record)
            self.report = self.worker.call("finish", Report)
            self.worker.child.wait_for_exit(_EXIT_SECONDS)
        self.worker.child.close()

    @contextmanager
    def _watched(self, when: str = "") -> Iterator[None]:
        try:
            yield
        except ChildError as error:
            if hasattr(self, "worker"):  # or an import has killed its parent
                self.worker.child.close()
            if error.paused:
                raise PausedError from error
            self.failure = when + _explain(error, self.plan.file.execution.run_timeout_seconds)
            self.attempt.end("timed-out" if error.timed_out else "failed", self.failure)


def live(processes: list[RunProcess]) -> list[RunProcess]:
    return [process for process in processes if not process.failure]


def _shared_imports(config: Configuration) -> list[str]:
    """What is slow to import, and this run would import anyway."""
    needed = config.pipeline.requirements if config.pipeline else {}
    imports = [name for name in ("torch", "torchvision") if name in needed]
    return [*imports, *slow_imports(load_adapter(config.decoder))]


def _joined_readings(turns: list[Reading]) -> Reading | None:
    if not turns:
        return None
    return Reading(
        resident_shares=[share for turn in turns for share in turn.resident_shares],
        read_bytes=sum(turn.read_bytes for turn in turns),
        batch_wait_nanoseconds=[wait for turn in turns for wait in turn.batch_wait_nanoseconds],
    )


def _joined_steps(turns: list[Stepping]) -> Stepping | None:
    if not turns:
        return None
    computes = [span for turn in turns for span in turn.compute_nanoseconds]
    losses = [loss for turn in turns for loss in turn.losses]
    return Stepping(compute_nanoseconds=computes, losses=losses)


def _explain(error: ChildError, timeout: float) -> str:
    cause = str(error)
    if error.timed_out:
        return f"timed out after {timeout:g} s (the plan's run_timeout_seconds)"
    if any(sign in cause.lower() for sign in ("shared memory", "bus error", "/torch_")):
        return f"{cause} (enlarge /dev/shm, or use fewer workers or smaller batches)"
    if any(sign in cause.lower() for sign in ("too many open files", "ancdata")):
        return f"{cause} (raise `ulimit -n`)"
    if error.out_of_memory:
        return f"{cause} (free some memory, or use fewer files, workers or smaller batches)"
    return cause
