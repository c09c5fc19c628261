"""Profile a script, measure what `apply` would give it, and leave a module and a report."""

import shlex
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.errors import InterruptError, if_interrupted
from imread_benchmark.core.files import check_ours, write_atomic
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.secrets import masked_command
from imread_benchmark.core.text import path_text
from imread_benchmark.environments.parents import CAN_FORK
from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.diagnostics import disturbed_steps
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.jobs.job import Job
from imread_benchmark.jobs.outputs import make_results_folder
from imread_benchmark.measure.session import open_session
from imread_benchmark.profile.follow import follow
from imread_benchmark.profile.gain import Gain, affordable_blocks
from imread_benchmark.profile.guard.keeping import Outcome
from imread_benchmark.profile.module import MARK, MODULE, module_text
from imread_benchmark.profile.note import (
    ProfileFinding,
    ProfileNote,
    ScriptProfile,
    SearchNote,
    load_profile,
)
from imread_benchmark.profile.options import Options
from imread_benchmark.profile.running import check_command, running
from imread_benchmark.profile.script.link import Link
from imread_benchmark.profile.stopped import StoppedScript

SEARCH_LOG = "profile-search-log.txt"
_INTERRUPTED = "it was interrupted"
_SHARED_FILE = (
    "the Dataset reads a file that it keeps open, so its forks would move each other's place in "
    "it. `apply` can still speed it up"
)


@dataclass(frozen=True)
class ProfileAnswer:
    finding: ProfileFinding
    job: Job | None
    """If a fix was measured."""
    module: Path | None
    report: Path
    options: Options
    files: Outcome

    @property
    def exit_status(self) -> int:
        note = self.finding.note
        return InterruptError.exit_status if note.not_searched == _INTERRUPTED else note.has_failed


@if_interrupted("the script was ended; the next call starts again")
def profile_script(
    options: Options, progress: Progress, on_diagnosis: Callable[[ScriptProfile], None]
) -> ProfileAnswer:
    """After the diagnosis, an interruption only cuts the answer short."""
    from imread_benchmark.profile.page import render_profile  # matplotlib is slow to import

    check_command(options.command)
    root, module = ArtifactRoot(options.root), options.output / MODULE
    check_ours(module, MARK, "move it, or give another --output")
    root.check_report_is_ours()
    make_results_folder(options.output)
    if not options.built_in:
        command = path_text(shlex.join(masked_command(options.command)))
        progress.note(
            f"`{command}` will really run for some steps, so it may start its tracker. "
            "It never reaches the end of an epoch."
        )
    note, job, files = _run(options, progress, on_diagnosis)
    note.write(root.profile)
    evidence = job.evidence if job and job.stages else load_root(root)
    finding = load_profile(evidence)
    assert finding
    if finding.fix:
        write_atomic(module, module_text().encode())  # a running job may import it at any moment
    write_atomic(root.report, render_profile(evidence, finding))
    return ProfileAnswer(finding, job, module if finding.fix else None, root.report, options, files)


def _run(
    options: Options, progress: Progress, on_diagnosis: Callable[[ScriptProfile], None]
) -> tuple[ProfileNote, Job | None, Outcome]:
    job = search = None
    has_failed, guards = False, not (options.allow_overwrite or options.built_in)
    with TemporaryDirectory() as folder:
        link = Link(
            folder=folder,
            cores=Resources.capture().cores,
            searches=options.searches and CAN_FORK,
            loader=options.loader,
            step_seconds=options.step_ms and options.step_ms / 1000,
        )
        with (
            Supervisor() as supervisor,
            running(options.command, link, options.log, progress, guards=guards) as script,
        ):
            progress.stage("waiting for the script's steps")
            profile = follow(script, options, progress)
            on_diagnosis(profile)
            if not (obstacle := _why_not_search(profile, options)):
                log = options.output / SEARCH_LOG
                try:
                    progress.stage("measuring what `apply` would give")
                    parent = script.as_parent(profile.pid, supervisor)
                    stopped = StoppedScript(parent, profile, options.cache_gb, supervisor, log)
                    if stopped.info.shares_a_file:
                        obstacle = _SHARED_FILE
                    else:
                        job, search = _search(stopped, profile, options, progress, Path(folder))
                except ChildError as error:  # what is known so far still holds
                    obstacle = f"the Dataset failed there ({error}); see {path_text(log)}"
                    has_failed = True
                except (InterruptError, KeyboardInterrupt):
                    obstacle = _INTERRUPTED
    note = ProfileNote(
        command=list(map(path_text, (options.built_in or options).command)),
        profile=profile,
        search=search,
        not_searched=obstacle,
        has_failed=has_failed or bool(job and job.failed),
        warnings=[*disturbed_steps(profile.disturbance), *(job.warnings if job else [])],
    )
    return note, job, script.files


def _why_not_search(profile: ScriptProfile, options: Options) -> str | None:
    if not options.searches:
        return "--no-search was given"
    if not profile.is_searchable:
        return "that needs Linux and Pillow"
    if profile.wait and not profile.wait.is_bottleneck:
        return "training does not wait"
    if profile.has_fault("duplicate-samples", "idle-workers"):
        return "the workers must first share out the stream"
    if profile.has_fault("iterator-each-step"):
        return "the iterator must first be made only once"
    if not affordable_blocks(profile, options):
        return "the samples are too slow to measure it within a minute. `apply` can still be tried"
    return None


def _search(
    script: StoppedScript,
    profile: ScriptProfile,
    options: Options,
    progress: Progress,
    scratch: Path,
) -> tuple[Job, SearchNote]:
    with open_session(options.root, progress, worker_python=Path(script.info.python)) as session:
        session.parents.script = script.parent
        # No run key holds all that a user's code depends on, so nothing is ever resumed.
        job = Job(session, always_fresh=True, label=uuid.uuid4().hex)
        found = Gain(job, script, profile, options, scratch).measure()
        job.warn(*job.diagnoses(job.stages[1:]))
    return job, found
