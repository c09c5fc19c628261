"""Follow the script until it has been profiled, or until it is plain that it will not be."""

import shlex
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from imread_benchmark.analysis.script_profile import Fix, ScriptProfile, SeenLoader
from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.errors import BenchmarkError, InputError, if_interrupted
from imread_benchmark.core.files import check_ours, make_directory, write_atomic
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, printable
from imread_benchmark.environments.parents import CAN_FORK, Parent
from imread_benchmark.environments.resources import Resources
from imread_benchmark.execution.bench import open_bench
from imread_benchmark.report.script_profile import loaders_text
from imread_benchmark.script.link import Link
from imread_benchmark.workflows.job import Job
from imread_benchmark.workflows.profile.command import Running, check_command, running
from imread_benchmark.workflows.profile.module import MARK, MODULE, module_text
from imread_benchmark.workflows.profile.search import Search, ask_for_offer

LOG, RUNS = "profile-log.txt", "profile"
_POLL_SECONDS = 0.05
_WHICH = "give one of them with --loader N"


@dataclass(frozen=True)
class Options:
    command: Sequence[str]
    output: Path
    loader: int | None
    step_ms: float | None
    timeout: float
    allow_overwrite: bool
    searches: bool
    exact_pixels: bool


@dataclass
class ProfileAnswer:
    profile: ScriptProfile
    job: Job | None = None
    """If a fix was searched for."""
    fix: Fix | None = None
    module: Path | None = None


@if_interrupted("the script was ended; the next call starts again")
def profile_script(options: Options, progress: Progress) -> ProfileAnswer:
    check_command(options.command)
    check_ours(options.output / MODULE, MARK, "move it, or give another --output")
    make_directory(options.output)
    progress.note(
        f"`{path_text(shlex.join(options.command))}` will really run for some steps, so it may "
        "make its folders and start its tracker. It is killed before its first epoch ends."
    )
    with TemporaryDirectory() as folder:
        link = Link(
            folder=folder,
            began=Path(folder).stat().st_mtime,  # by the clock that files get their times from
            cores=Resources.capture().cores,
            allows_overwrite=options.allow_overwrite,
            searches=options.searches and CAN_FORK,
            loader=options.loader,
            step_seconds=options.step_ms and options.step_ms / 1000,
        )
        with (
            Supervisor() as supervisor,
            running(options.command, link, options.output / LOG) as script,
        ):
            progress.stage("waiting for the script's steps")
            answer = ProfileAnswer(profile := _follow(script, options, progress))
            if link.searches:  # it is ours, and must not outlive its answer
                (options.output / MODULE).unlink(missing_ok=True)
            if profile.is_searchable and (not profile.wait or profile.wait.is_bottleneck):
                try:
                    _search(answer, script.as_parent(profile.pid, supervisor), options, progress)
                except ChildError as error:
                    cause = f"its Dataset failed in the search: {error}"
                    raise _with_last_lines(cause, "add --no-search", script) from error
            return answer


def _search(answer: ProfileAnswer, script: Parent, options: Options, progress: Progress) -> None:
    progress.stage("searching for a fix")
    offer = ask_for_offer(script, answer.profile)
    with open_bench(options.output / RUNS, progress, worker_python=Path(offer.python)) as bench:
        bench.parents.script = script
        # No run key holds all that a user's code depends on, so nothing is ever resumed.
        answer.job = Job(bench, always_fresh=True, label=uuid.uuid4().hex)
        answer.fix = Search(answer.job, script, answer.profile, offer, options.exact_pixels).find()
        if answer.job.stages:
            answer.job.warn(*answer.job.diagnoses(answer.job.stages[:-1]))
    if answer.fix and answer.fix.is_proven:
        answer.module = options.output / MODULE
        write_atomic(answer.module, module_text(answer.fix, offer).encode())


def _follow(script: Running, options: Options, progress: Progress) -> ScriptProfile:
    seen: list[dict[str, Any]] = []
    waited = 0.0  # added up, so that time under Ctrl-Z does not count
    while True:
        status = script.process.poll()
        for event in script.news():
            seen.append(event)
            if event["kind"] == "profile":
                return ScriptProfile.model_validate(event)
            _raise_if_fatal(event, script, options)
            if event["kind"] == "stopped":
                waited = 0
                progress.stage("the script is stopped; measuring its loader")
        if status is not None or waited > options.timeout:
            raise _unprofiled(script, seen, status, options.timeout)
        time.sleep(_POLL_SECONDS)
        waited += _POLL_SECONDS


def _raise_if_fatal(event: dict[str, Any], script: Running, options: Options) -> None:
    if event["kind"] == "overwrite":
        what = f"the script was about to {event['verb']} this file, so it was killed"
        message = f"{path_text(event['path'])}: {what}"
        raise BenchmarkError(
            message, "give the script another output folder, or add --allow-overwrite"
        )
    if event["kind"] == "failed":
        raise _with_last_lines(
            f"its loader failed while it was measured: {event['cause']}", "fix that", script
        )
    if event["kind"] == "stopped" and not event["is_found"]:
        loaders = loaders_text(list(map(SeenLoader.model_validate, event["loaders"])))
        raise InputError(
            f"--loader {options.loader}: the script holds no such loader; it made {loaders}", _WHICH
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
