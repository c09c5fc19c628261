"""Follow the script until it has been profiled, or until it is plain that it will not be."""

import contextlib
import time
from dataclasses import dataclass, field
from typing import Any

import psutil

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural, printable
from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.documents import Disturbance
from imread_benchmark.measure.disturbance import Counters
from imread_benchmark.profile.diagnosis import diagnosed
from imread_benchmark.profile.note import ScriptProfile, SeenLoader
from imread_benchmark.profile.options import Options
from imread_benchmark.profile.running import Running
from imread_benchmark.profile.script.link import DRAIN, STOP
from imread_benchmark.profile.steps import RawStep, is_enough, needs_drain, steady_window
from imread_benchmark.profile.wait_report import loaders_text

_POLL_SECONDS, _DECIDING_SECONDS = 0.05, 0.2
_WHICH = "give one of them with --loader N"


@dataclass
class _Training:
    """The steps so far, and what they say to do next."""

    script: Running
    workers: int
    resources: Resources = field(default_factory=Resources.capture)
    steps: list[RawStep] = field(default_factory=list)
    disturbance: Disturbance | None = None
    _order: bytes = b""
    _decided: tuple[int, float] = (0, 0.0)

    def add(self, step: RawStep) -> None:
        if not self.steps:
            self._began = Counters.read(self.resources.cpus), self.script.cpu_seconds()
        if step.after and self._order == DRAIN:
            self._order = b""
        self.steps.append(step)

    def decide(self) -> None:
        count, when = self._decided
        if self._order or len(self.steps) == count or time.monotonic() < when:
            return
        self._decided = len(self.steps), time.monotonic() + _DECIDING_SECONDS
        if needs_drain(self.steps, self.workers):
            self._order = DRAIN
            self.script.order(DRAIN)
        elif is_enough(self.steps, self.workers):
            self.stop()

    def stop(self) -> bool:
        """With the steps so far, if there are any and it has not been told to."""
        if not self.steps or self._order == STOP:
            return False
        self._order = STOP
        self.script.order(STOP)
        return True

    def end(self) -> None:
        self._order = STOP
        if self.steps:
            counters, used = self._began
            own = self.script.cpu_seconds() - used
            self.disturbance = Counters.read(self.resources.cpus).since(counters, own)


def follow(script: Running, options: Options, progress: Progress) -> ScriptProfile:
    seen: list[dict[str, Any]] = []
    waited = 0.0  # added up, so that time under Ctrl-Z does not count
    status, training = None, _Training(script, 0)
    while True:
        if script.guard.poll() is not None:
            raise BenchmarkError("the script was not profiled: its guard was told to end it")
        for event in script.news():
            seen.append(event)
            _raise_if_fatal(event, script, options.loader)
            match event["kind"]:
                case "training":
                    training.workers = event["workers"]
                    progress.stage("timing its steps, until they are steady")
                case "step":
                    training.add(RawStep.model_validate(event))
                case "exited":
                    status = event["status"]
                case "stopped":
                    waited = 0
                    training.end()
                    _pause_other_ranks(seen)
                    progress.stage("the script is stopped; measuring its loader")
                case "profile":
                    steps = training.steps if event["is_timed"] else []
                    window = steady_window(steps, training.workers)
                    return diagnosed(event, steps, window, training.disturbance, options)
        training.decide()
        if waited > options.timeout and training.stop():
            waited = 0
        # A watched script may start helpers without our path, as torch.compile does.
        is_watched = any(event["kind"] == "torch" for event in seen)
        if status is None and not is_watched and script.has_unwatched_torch():
            cause = "the command replaces PYTHONPATH, by which the script is watched"
            raise _with_last_lines(cause, 'add to it instead: PYTHONPATH="src:$PYTHONPATH"', script)
        if status is not None or waited > options.timeout:
            raise _unprofiled(script, seen, status, options.timeout)
        time.sleep(_POLL_SECONDS)
        waited += _POLL_SECONDS


def _pause_other_ranks(seen: list[dict[str, Any]]) -> None:
    """One that waits in a collective would spin, and in the end abort the whole job."""
    for event in seen:
        if event["kind"] == "other rank":
            with contextlib.suppress(psutil.Error):
                psutil.Process(event["pid"]).suspend()


def _raise_if_fatal(event: dict[str, Any], script: Running, loader: int | None) -> None:
    if event["kind"] == "failed":
        raise _with_last_lines(
            f"its loader failed while it was measured: {event['cause']}", "fix that", script
        )
    if event["kind"] == "stopped" and not event["is_found"]:
        loaders = loaders_text(list(map(SeenLoader.model_validate, event["loaders"])))
        raise InputError(
            f"--loader {loader}: the script holds no such loader; it made {loaders}", _WHICH
        )


def _unprofiled(
    script: Running, seen: list[dict[str, Any]], status: int | None, timeout: float
) -> BenchmarkError:
    kinds = {event["kind"] for event in seen}
    loaders = [SeenLoader.model_validate(event) for event in seen if event["kind"] == "loader"]
    if status is None:
        what = "its loader was not measured" if "stopped" in kinds else "it took too few steps"
        return _with_last_lines(
            f"{what} in {timeout:g} s", "if it is only slow, raise --timeout", script
        )
    if status:
        how = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        return _with_last_lines(f"it {how}", "make it run without `profile` first", script)
    if "started" not in kinds:
        fix = "start Python on this machine, without -I, -E or -S, and leave PYTHONPATH set"
        return _with_last_lines("it started no Python that could be watched", fix, script)
    if steps := sum(event["kind"] == "step" for event in seen):
        cause = f"it ended after {plural(steps, 'step')}, before they were steady"
        return _with_last_lines(cause, "let it train for longer", script)
    if not loaders:
        fix = "`profile` needs a torch.utils.data.DataLoader"
        return _with_last_lines("it ended without making a DataLoader", fix, script)
    return _with_last_lines(
        f"it ended without training on a DataLoader; it made {loaders_text(loaders)}",
        _WHICH,
        script,
    )


def _with_last_lines(cause: str, fix: str, script: Running) -> BenchmarkError:
    # A traceback's heading would pass for a fault of ours.
    lines = [
        f"  | {printable(line)}" for line in script.last_lines if not line.startswith("Traceback")
    ]
    said = [f"  its last lines, from {path_text(script.log)}:", *lines] if lines else []
    return BenchmarkError("\n".join([f"the script was not profiled: {cause}", *said]), fix)
