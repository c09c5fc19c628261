"""The plans of `run`, with settings that fit this machine."""

from dataclasses import dataclass
from statistics import fmean

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import path_text
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.environments.resources import MEMORY_FRACTION
from imread_benchmark.execution.preflight import Preflight
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.schema import (
    DecoderSection,
    ExecutionSection,
    Matrix,
    MeasurementSection,
    PlanFile,
)
from imread_benchmark.protocols.loader_supply import LoaderSection, WorkerProfile
from imread_benchmark.protocols.protocol import ProtocolSection
from imread_benchmark.protocols.registry import DECODE_MEMORY, LOADER_SUPPLY
from imread_benchmark.worker.balance import balanced_repeats
from imread_benchmark.workflows.calls import START_SECONDS, keep_plan
from imread_benchmark.workflows.run.options import Options
from imread_benchmark.workflows.sampling import WORKLOAD_ID, Sampled

# Many short runs, since the heap's layout makes some decoders differ from process to process.
SCREEN_BLOCKS = 9
LOADER_BLOCKS = 5
_SLOWEST_PIXELS_PER_SECOND = 5e6
_LARGEST_DEFAULT_BATCH = 32
# A pass holds several batches for each worker, so large images need small batches to stay short.
_PIXELS_PER_BATCH = 8_000_000


@dataclass(frozen=True)
class Stages:
    options: Options
    sampled: Sampled
    preflight: Preflight

    def screen(self, decoders: list[str]) -> Plan:
        # No warm-up pass: validation has just sent every item the same way.
        measurement = MeasurementSection(
            schedule="turns", warmup_passes=0, minimum_timed_seconds=0.1
        )
        return self._write("screen", self._screen_matrix(decoders), measurement, SCREEN_BLOCKS)

    def preview(self, decoders: list[str], support_set_id: str) -> Plan:
        measurement = MeasurementSection(
            schedule="turns",
            warmup_passes=0,
            minimum_timed_seconds=0.02,
            support_set_id=support_set_id,
        )
        return self._write("preview", self._screen_matrix(decoders), measurement, 1)

    def loader(self, decoders: list[str], support_set_id: str) -> tuple[Plan | None, list[Advice]]:
        """The plan, shrunk until it fits; what the user has set is never shrunk."""
        options = self.options
        workers = sorted(set(options.workers)) or worker_counts(self.preflight.resources.cores)
        batch_size = options.batch_size or self._default_batch_size()
        first = obstacle = self._obstacle(self._loader_matrix(decoders, workers, batch_size))
        while obstacle:
            if not options.batch_size and batch_size > 8:
                batch_size //= 2
            elif not options.workers and workers[-1] > 2:
                workers = worker_counts(max(2, workers[-1] // 2))
            elif not options.batch_size and batch_size > 1:
                batch_size //= 2
            elif not options.workers and workers[-1]:
                workers = worker_counts(workers[-1] - 1)
            else:
                message = f"The DataLoader was not measured: {obstacle.message}."
                return None, [Advice("loader-skipped", message, f"To measure it, {obstacle.fix}.")]
            obstacle = self._obstacle(self._loader_matrix(decoders, workers, batch_size))
        warnings = []
        if first:
            message = (
                f"The DataLoader was shrunk to batches of {batch_size} and at most {workers[-1]} "
                f"workers: at full size it {first.message}."
            )
            warnings.append(Advice("settings-shrunk", message, f"To lift that, {first.fix}."))
        measurement = MeasurementSection(
            schedule="turns",
            warmup_passes=0,
            timed_passes_per_run=3,
            minimum_timed_seconds=0.1,
            support_set_id=support_set_id,
        )
        matrix = self._loader_matrix(decoders, workers, batch_size)
        return self._write("loader", matrix, measurement, LOADER_BLOCKS), warnings

    def _default_batch_size(self) -> int:
        pixels = fmean(self.preflight.workload.pixel_counts)
        batch_size = _LARGEST_DEFAULT_BATCH
        while batch_size > 1 and batch_size * pixels > _PIXELS_PER_BATCH:
            batch_size //= 2
        return batch_size

    def _screen_matrix(self, decoders: list[str]) -> Matrix:
        return _matrix(decoders, DECODE_MEMORY.name, ProtocolSection())

    def _loader_matrix(self, decoders: list[str], workers: list[int], batch_size: int) -> Matrix:
        # One start method for all, or a ratio would compare start methods.
        forks = self.preflight.default_start_method == "fork"
        unsafe = forks and not all(load_adapter(name).contract.fork_safe for name in decoders)
        profile = WorkerProfile(
            workers=workers,
            batch_size=batch_size,
            multiprocessing_start_method="spawn" if unsafe else None,
        )
        section = LoaderSection(
            worker_profiles=[profile], delivery="tensor", crop=self.options.crop
        )
        return _matrix(decoders, LOADER_SUPPLY.name, section)

    def _obstacle(self, matrix: Matrix) -> InputError | None:
        return next(filter(None, map(self.preflight.obstacle, configurations(matrix))), None)

    def _timeout(self, matrix: Matrix, measurement: MeasurementSection) -> int:
        """Ample for the work, yet short enough that a hang does not cost the afternoon."""
        pixels = self.preflight.workload.pixel_counts
        items = max(
            len(pixels) * balanced_repeats(1, len(pixels), batch_size, config.workers or 0)
            for config in configurations(matrix)
            for batch_size in [config.pipeline.engine.batch_size if config.pipeline else 1]
        )
        passes = measurement.timed_passes_per_run + 2  # validation and calibration
        seconds = passes * items * fmean(pixels) / _SLOWEST_PIXELS_PER_SECOND
        return min(START_SECONDS + round(seconds), 86400)

    def _write(
        self, stage: str, matrix: Matrix, measurement: MeasurementSection, blocks: int
    ) -> Plan:
        file = PlanFile(
            experiment_name=f"run-{stage}",
            seed=self.options.seed,
            repetitions=self.options.blocks or blocks,
            environments={
                name: path_text(python) for name, python in self.options.environments.items()
            }
            or None,
            matrix=matrix,
            measurement=measurement,
            execution=ExecutionSection(
                run_timeout_seconds=self._timeout(matrix, measurement),
                maximum_memory_fraction=MEMORY_FRACTION,
            ),
        )
        return keep_plan(file, stage, self.options.output, self.sampled.package, WORKLOAD_ID)


def worker_counts(most: int) -> list[int]:
    """None, a quarter, a half and all of `most`, and the customary 8 where a quarter is more."""
    between = (min(8, most // 4), most // 4, most // 2)
    return sorted({0, most, *(count for count in between if count > 1)})


def _matrix(decoders: list[str], protocol: str, section: ProtocolSection) -> Matrix:
    return Matrix(
        decoders=dict.fromkeys(sorted(decoders), DecoderSection()), protocols={protocol: section}
    )
