"""A session: one machine, one interpreter and one locked artifact root."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.package import Workload
from imread_benchmark.environments.environment import Environment, capture_environment
from imread_benchmark.environments.named import Environments
from imread_benchmark.environments.parents import CAN_FORK, Parents
from imread_benchmark.environments.platform import (
    PlatformDescriptor,
    capture_platform,
    confirm_platform,
)
from imread_benchmark.environments.resources import MEMORY_FRACTION, Resources
from imread_benchmark.environments.runner import Runner, capture_runner
from imread_benchmark.evidence.attempts import Attempts
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.measure.audit.audit_cache import Audits
from imread_benchmark.measure.devices import Devices
from imread_benchmark.measure.mirror import Mirror
from imread_benchmark.measure.preflight import Preflight
from imread_benchmark.measure.remote import Remote
from imread_benchmark.pipeline.memory import TORCH_PROCESS_BYTES, WorkloadSize
from imread_benchmark.stores.commits import Commits
from imread_benchmark.stores.store import Store


@dataclass(frozen=True)
class Session:
    root: ArtifactRoot
    attempts: Attempts
    environments: Environments
    platform: PlatformDescriptor
    runner: Runner
    conditions: tuple[str, str, str]
    """The IDs of the environment, the platform and the runner."""
    resources: Resources
    progress: Progress
    audits: Audits
    devices: Devices
    parents: Parents
    remote: Remote | None

    @property
    def environment(self) -> Environment:
        return self.environments.default

    def preflight(self, size: WorkloadSize, memory_fraction: float = MEMORY_FRACTION) -> Preflight:
        start_method, modules = self.environment.default_start_method, self.environment.modules
        return Preflight(
            self.resources, memory_fraction, size, start_method, modules, self.environments.named
        )

    def audit(
        self,
        workload: Workload,
        decoders: list[str],
        timeout_seconds: float,
        preflight: Preflight,
        *,
        forks: bool = CAN_FORK,
    ) -> dict[str, Audit]:
        # An audit holds the decoder's pixels and the reference's.
        needed = TORCH_PROCESS_BYTES + 2 * workload.size.decoding_bytes
        fitting = preflight.memory_budget // needed
        at_once = max(1, min(self.resources.cores, fitting))
        parents = self.parents if forks else None
        return self.audits.run(workload, decoders, timeout_seconds, at_once, self.progress, parents)


@contextmanager
def open_session(
    artifact_root: Path,
    progress: Progress,
    *,
    worker_python: Path | None = None,
    environment_descriptor: Path | None = None,
    platform_descriptor: Path | None = None,
    attempts_root: Path | None = None,
    runner_revision: str | None = None,
    store: Store | None = None,
    audits_afresh: bool = False,
) -> Iterator[Session]:
    """Descriptors that are left out are captured; those given are checked."""
    root = ArtifactRoot(artifact_root)
    attempts = Attempts(attempts_root or artifact_root / "attempts")
    if attempts.root.resolve().is_relative_to(root.runs.resolve()):
        raise InputError(f"{attempts.root}: lies among the bundles", "give another --attempts-root")
    platform = confirm_platform(platform_descriptor) if platform_descriptor else capture_platform()
    environment = capture_environment(worker_python, environment_descriptor)
    runner = capture_runner(runner_revision)
    conditions = (environment.descriptor.environment_id, platform.platform_id, runner.runner_id)
    environments = Environments(environment)
    audits = Audits(root, attempts, environments, conditions, trusts_stored=not audits_afresh)
    with root.locked(), Supervisor() as lasting:
        is_inside = attempts.root.resolve().is_relative_to(root.path.resolve())
        attempts.mark_abandoned(exclusive=is_inside)
        root.pin(root.environment(environment.descriptor.environment_id), environment.descriptor)
        remote = Remote(Mirror(root, Commits(store), progress)) if store else None
        yield Session(
            root,
            attempts,
            environments,
            platform,
            runner,
            conditions,
            Resources.capture(),
            progress,
            audits,
            Devices(environments),
            Parents(lasting),
            remote,
        )
