"""Refuse, before anything runs, what would not fit or would hang."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from imread_benchmark.core.errors import CombinedInputError, InputError
from imread_benchmark.core.text import printable, size_text
from imread_benchmark.decoders.registry import environment_of, load_adapter
from imread_benchmark.environments.environment import Environment
from imread_benchmark.environments.parents import CAN_FORK
from imread_benchmark.environments.resources import Resources
from imread_benchmark.pipeline.decoding import RETIRED_FIXES
from imread_benchmark.pipeline.memory import Footprint, WorkloadSize
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.plan import Plan


def why_not_fork(configs: Iterable[Configuration]) -> str | None:
    if not CAN_FORK:
        return "needs Linux"
    return "is not for runs that use a GPU" if any(config.gpu for config in configs) else None


@dataclass(frozen=True)
class Preflight:
    resources: Resources
    memory_fraction: float
    workload: WorkloadSize
    default_start_method: str
    modules: frozenset[str]
    named: Mapping[str, Environment] = field(default_factory=dict)
    """The environments that a decoder may name."""

    @property
    def memory_budget(self) -> int:
        return int(self.resources.memory * self.memory_fraction)

    def footprint(self, config: Configuration) -> Footprint:
        return config.footprint(self.workload, self._host(config.decoder).default_start_method)

    def lacks(self, decoder: str, module: str) -> bool:
        """Whether the decoder's interpreter is without the module."""
        return module not in self._host(decoder).modules

    def _host(self, decoder: str) -> "Environment | Preflight":
        return self.named.get(environment_of(decoder) or "", self)

    def obstacle(self, config: Configuration) -> InputError | None:
        need, have, host = self.footprint(config), self.resources, self._host(config.decoder)
        if pipeline := config.pipeline:
            for name in filter(RETIRED_FIXES.__contains__, pipeline.decoding.fix_names):
                return InputError(f"the fix `{name}` no longer exists", RETIRED_FIXES[name])
            for module, distribution in pipeline.requirements.items():
                if self.lacks(config.decoder, module):
                    message = f"the worker's interpreter has no {module}"
                    return InputError(message, f"install {distribution} in it")
            contract = load_adapter(config.decoder).contract
            if pipeline.engine.forks(host.default_start_method) and not contract.fork_safe:
                fix = "set multiprocessing_start_method to spawn"
                return InputError(f"{contract.name} hangs after fork: {fix}")
        if need.memory > self.memory_budget:
            fix = "allow more memory, or use fewer files, fewer workers or smaller batches"
            if 4 * self.workload.decoding_bytes > self.memory_budget:
                name, pixels = printable(self.workload.largest_name), self.workload.largest(1)
                fix += f", or leave out images as large as {name} ({pixels / 1e6:.0f} megapixels)"
            return InputError(
                f"needs about {size_text(need.memory)} of memory, and may use "
                f"{size_text(self.memory_budget)} (a maximum_memory_fraction of "
                f"{self.memory_fraction:g} of {size_text(have.memory)})",
                fix,
            )
        if have.shared_memory is not None and need.shared_memory > have.shared_memory:
            return InputError(
                f"needs {size_text(need.shared_memory)} in /dev/shm, which has "
                f"{size_text(have.shared_memory)} free",
                "enlarge it (docker run --shm-size), or use fewer workers or smaller batches",
            )
        if need.open_files > have.open_files:
            return InputError(
                f"needs about {need.open_files} open files, and may have {have.open_files}",
                "raise `ulimit -n`, or use a crop, fewer workers or smaller batches",
            )
        return None

    def check(self, plan: Plan) -> None:
        if plan.file.execution.start == "fork" and (cause := why_not_fork(plan.configurations)):
            raise InputError(f"{plan.path}: start: fork {cause}", "write start: exec")
        errors = [
            InputError(f"{plan.path}: {config}: {obstacle.message}", obstacle.fix)
            for config in plan.configurations
            if (obstacle := self.obstacle(config))
        ]
        if len(errors) > 5:
            errors[5:] = [InputError(f"{plan.path}: and {len(errors) - 5} more configurations")]
        if errors:
            raise CombinedInputError(errors)
