"""The plans of `run`, with settings that fit this machine."""

from dataclasses import dataclass
from statistics import fmean

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import path_text
from imread_benchmark.decode.options import Options
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.environments.resources import MEMORY_FRACTION
from imread_benchmark.jobs.plan_parts import batch_within, matrix_for, short_runs, timeout_for
from imread_benchmark.measure.preflight import Preflight
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.protocols.loader_supply import LoaderSection, WorkerProfile
from imread_benchmark.plans.protocols.registry import LOADER_SUPPLY
from imread_benchmark.plans.schema import ExecutionSection, Matrix, MeasurementSection, PlanFile
from imread_benchmark.worker.balance import balanced_repeats

# Many short runs, since the heap's layout makes some decoders differ from process to process.
SCREEN_BLOCKS = 9
LOOKS = (3, 5)
LOADER_BLOCKS = 5
SCREEN_SECONDS, DECODE_ONLY_SECONDS, LOADER_SECONDS = 0.1, 0.5, 1.0
"""Of a run that takes frozen turns."""
CONFIRMING = short_runs(0.3, passes=3).model_copy(update={"warmup_passes": 1, "turn_seconds": 0.1})
"""For the stage that gives the answer's figures. A short turn's cold start costs Pillow most, and
the heap is still growing after the pixel check."""
_SLOWEST_PIXELS_PER_SECOND = 5e6
_LARGEST_DEFAULT_BATCH = 32
# A pass holds several batches for each worker, so large images need small batches to stay short.
_PIXELS_PER_BATCH = 8_000_000


@dataclass(frozen=True)
class Stages:
    options: Options
    preflight: Preflight

    def screen(self, decoders: list[str]) -> PlanFile:
        """It drops nothing if the user has set its length, or if it is all that is measured."""
        options = self.options
        measurement = CONFIRMING if options.decode_only else short_runs(SCREEN_SECONDS)
        if not (options.blocks or options.keeps_all or options.decode_only):
            measurement = measurement.model_copy(update={"looks": LOOKS, "drop_losers": True})
        return self._plan(
            "screen", matrix_for(decoders), measurement, options.blocks or SCREEN_BLOCKS
        )

    def loader(self, decoders: list[str], support_id: str) -> tuple[PlanFile | None, list[Advice]]:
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
        measurement = CONFIRMING.model_copy(update={"support_set_id": support_id})
        matrix = self._loader_matrix(decoders, workers, batch_size)
        return self._plan("loader", matrix, measurement, options.blocks or LOADER_BLOCKS), warnings

    def _default_batch_size(self) -> int:
        pixel_counts = self.preflight.workload.pixel_counts
        return batch_within(_PIXELS_PER_BATCH, _LARGEST_DEFAULT_BATCH, pixel_counts)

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
        return matrix_for(decoders, LOADER_SUPPLY, section)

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
        # Validation and calibration are a pass each.
        passes = measurement.warmup_passes + measurement.timed_passes_per_run + 2
        return timeout_for(passes * items * fmean(pixels) / _SLOWEST_PIXELS_PER_SECOND)

    def _plan(
        self, stage: str, matrix: Matrix, measurement: MeasurementSection, blocks: int
    ) -> PlanFile:
        named = self.preflight.named.items()
        return PlanFile(
            experiment_name=f"run-{stage}",
            seed=self.options.seed,
            repetitions=blocks,
            environments={name: path_text(env.interpreter.python) for name, env in named} or None,
            matrix=matrix,
            measurement=measurement,
            execution=ExecutionSection(
                run_timeout_seconds=self._timeout(matrix, measurement),
                maximum_memory_fraction=MEMORY_FRACTION,
            ),
        )


def worker_counts(most: int) -> list[int]:
    """None, a quarter, a half and all of `most`, and the customary 8 where a quarter is more."""
    between = (min(8, most // 4), most // 4, most // 2)
    return sorted({0, most, *(count for count in between if count > 1)})
