"""Follow the script until it has been profiled, or until it is plain that it will not be."""

import time
from typing import Any

from imread_benchmark.analysis.script_profile import ScriptProfile, SeenLoader
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, printable
from imread_benchmark.report.script_profile import loaders_text
from imread_benchmark.workflows.profile.command import Running

_POLL_SECONDS = 0.05
_WHICH = "give one of them with --loader N"


def follow(
    script: Running, loader: int | None, timeout: float, progress: Progress
) -> ScriptProfile:
    seen: list[dict[str, Any]] = []
    waited = 0.0  # added up, so that time under Ctrl-Z does not count
    status = None
    while True:
        if script.guard.poll() is not None:
            raise BenchmarkError("the script was not profiled: its guard was told to end it")
        for event in script.news():
            seen.append(event)
            if event["kind"] == "profile":
                return ScriptProfile.model_validate(event)
            _raise_if_fatal(event, script, loader)
            if event["kind"] == "exited":
                status = event["status"]
            if event["kind"] == "stopped":
                waited = 0
                progress.stage("the script is stopped; measuring its loader")
        # A watched script may start helpers without our path, as torch.compile does.
        is_watched = any(event["kind"] == "torch" for event in seen)
        if status is None and not is_watched and script.has_unwatched_torch():
            cause = "the command replaces PYTHONPATH, by which the script is watched"
            raise _with_last_lines(cause, 'add to it instead: PYTHONPATH="src:$PYTHONPATH"', script)
        if status is not None or waited > timeout:
            raise _unprofiled(script, seen, status, timeout)
        time.sleep(_POLL_SECONDS)
        waited += _POLL_SECONDS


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
