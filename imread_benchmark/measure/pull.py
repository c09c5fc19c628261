"""Bring everything that a store holds into an artifact root."""

import re
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import ID_PATTERN
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.reader import Evidence, load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.measure.mirror import CAMPAIGNS, RUNS, SUPPORT, WORKLOADS, Mirror
from imread_benchmark.stores.commits import Commits
from imread_benchmark.stores.store import Store


@dataclass(frozen=True)
class Pulled:
    evidence: Evidence
    """The root, afterwards."""
    bundle_count: int
    """The store's sound bundles."""
    new_count: int
    damaged: list[str]
    rivals: list[str]


def pull(store: Store, output_root: Path, progress: Progress) -> Pulled:
    root = ArtifactRoot(output_root)
    mirror = Mirror(root, Commits(store), progress)
    # Runs first: their sets and records went up before them, so a live campaign's are listed too.
    runs = [name for name in mirror.names(RUNS) if re.match(ID_PATTERN, name)]
    campaigns = [name for name in mirror.names(CAMPAIGNS) if "/" not in name]
    if not (runs or campaigns):
        fix = "give the --remote-store of a `campaign run`"
        raise InputError(f"{store.uri}: holds no campaign and no bundle", fix)
    with root.locked():
        for name in mirror.names(SUPPORT):
            mirror.pull_support_set(name)
        for name in mirror.names(WORKLOADS):
            mirror.pull_workload(name)
        for name in campaigns:
            mirror.pull_campaign(name)
        progress.stage(f"pulling {plural(len(runs), 'run')}", len(runs))
        new_count = 0
        for run_key in runs:
            new_count += mirror.pull_run(run_key)
            progress.advance()
        sound = sum(f"{RUNS}/{run_key}" not in mirror.damaged for run_key in runs)
        damaged = [causes[-1] for causes in mirror.damaged.values()]
        return Pulled(load_root(root), sound, new_count, damaged, sorted(mirror.rivals))
