"""Find out, by trying, which of the registered decoders work in an interpreter."""

from pathlib import Path

from imread_benchmark.core.documents import Record
from imread_benchmark.decoders.registry import decoder_names, load_adapters
from imread_benchmark.environments.environment import capture_environment
from imread_benchmark.environments.resources import Resources
from imread_benchmark.support.audit import Defect
from imread_benchmark.support.audits import try_decoders


class Survey(Record):
    name: str
    available: bool
    cause: str | None
    fix: str | None
    distribution: str | None = None
    version: str | None = None
    native_codec: str | None = None
    formats: tuple[str, ...] = ()
    output_contract: str = "normalized-rgb"
    thread_control: bool = False
    fork_safe: bool = True


def survey_decoders(worker_python: Path | None) -> list[Survey]:
    environment = capture_environment(worker_python)
    adapters, broken = load_adapters(decoder_names())
    trials = try_decoders(adapters, environment.interpreter, Resources.capture().cores)
    surveys = [
        Survey(name=name, available=False, cause=f"is broken: {error.message}", fix=error.fix)
        for name, error in broken.items()
    ]
    for adapter, trial in zip(adapters, trials, strict=True):
        defect = trial if isinstance(trial, Defect) else None
        contract = adapter.contract
        surveys.append(
            Survey(
                name=adapter.name,
                available=defect is None,
                cause=defect.cause if defect else None,
                fix=defect.fix if defect else None,
                distribution=contract.distribution,
                version=None if isinstance(trial, Defect) else trial.version,
                native_codec=environment.descriptor.native_codecs.get(adapter.name),
                formats=contract.formats,
                thread_control=adapter.decoder.read_threads is not None,
                fork_safe=contract.fork_safe,
            )
        )
    return sorted(surveys, key=lambda survey: survey.name)
