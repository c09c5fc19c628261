"""Find out, by trying, which of the registered decoders work in an interpreter."""

from pathlib import Path

from imread_benchmark.core.documents import Record
from imread_benchmark.decoders.registry import decoder_names, load_adapters
from imread_benchmark.environments.environment import capture_environment
from imread_benchmark.environments.resources import Resources
from imread_benchmark.measure.audit.audit_cache import try_decoders
from imread_benchmark.measure.audit.decode_check import Defect
from imread_benchmark.plans.protocols.registry import PROTOCOLS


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
    protocols: tuple[str, ...] = ()
    system_library: str | None = None
    install_help: str | None = None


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
        # Not every library has a __version__.
        installed = environment.descriptor.distributions.get(contract.distribution)
        surveys.append(
            Survey(
                name=adapter.name,
                available=defect is None,
                cause=defect.cause if defect else None,
                fix=defect.fix if defect else None,
                distribution=contract.distribution,
                version=None if isinstance(trial, Defect) else trial.version or installed,
                native_codec=environment.descriptor.native_codecs.get(adapter.name),
                formats=contract.formats,
                thread_control=adapter.decoder.read_threads is not None,
                fork_safe=contract.fork_safe,
                protocols=tuple(name for name, p in PROTOCOLS.items() if p.admits(contract)),
                system_library=contract.system_library,
                install_help=contract.install_help,
            )
        )
    return sorted(surveys, key=lambda survey: survey.name)
