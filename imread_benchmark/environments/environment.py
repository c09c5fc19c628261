"""The environment descriptor: the software that a worker runs with, as the worker reports it."""

import copy
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.documents import Document, Id, Record, omitted_if, read_document
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.files import cache_directory
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.text import path_text
from imread_benchmark.decoders.registry import decoder_names, load_adapters
from imread_benchmark.environments.freeze import read_freeze
from imread_benchmark.environments.interpreter import Interpreter, Worker
from imread_benchmark.environments.platform import differences

# Variables that change speed. No other is ever recorded: any other may hold a secret.
_RECORDED = re.compile(
    r"(MALLOC|JSIMD|OMP|GOMP|KMP)_\w+|(MKL|OPENBLAS|NUMEXPR|RAYON|OPENCV_FOR)_(NUM_THREADS|THREADS_NUM)"
    r"|GLIBC_TUNABLES|LD_PRELOAD|PYTHONMALLOC|NUMPY_MADVISE_HUGEPAGE|NPY_DISABLE_CPU_FEATURES"
    r"|OPENCV_CPU_DISABLE|ATEN_CPU_CAPABILITY|PILLOW_(ALIGNMENT|BLOCK_SIZE|BLOCKS_MAX)"
    r"|VIPS_CONCURRENCY|TF_NUM_(INTEROP|INTRAOP)_THREADS"
)
BUILD = "build of "
_ALLOWANCE_SECONDS = 120
_OLDEST_PYTHON = (3, 10)
_verified: dict[str, dict[str, object]] = {}


class EnvironmentFacts(Record):
    implementation: str
    python_version: str
    distributions: dict[str, str]
    native_codecs: dict[str, str]
    variables: dict[str, str]
    lock_hash: Id | None = omitted_if(None)
    """Of the `uv.lock` that a frozen environment was built from."""
    builds: dict[str, str] | None = omitted_if(None)
    """A digest of the code of each library that is measured. The first release kept none."""

    def projection(self) -> dict[str, object]:
        return {
            "python": f"{self.implementation} {self.python_version}",
            **{f"distribution {name}": version for name, version in self.distributions.items()},
            **{f"codec of {name}": codec for name, codec in self.native_codecs.items()},
            **{f"variable {name}": value for name, value in self.variables.items()},
            **{f"{BUILD}{name}": digest for name, digest in (self.builds or {}).items()},
            "lock": self.lock_hash,
        }


class EnvironmentDescriptor(Document, EnvironmentFacts):
    kind: Literal["environment"] = "environment"
    environment_id: Id

    @model_validator(mode="after")
    def _id_follows(self) -> Self:
        # Every bundle of a campaign repeats it, and comparing is far quicker than hashing.
        if _verified.get(self.environment_id) != self.__dict__:
            if self.environment_id != make_id("environment", self.projection()):
                raise ValueError("environment_id does not follow from the contents")
            _verified[self.environment_id] = copy.deepcopy(self.__dict__)
        return self


class _Inventory(Record):
    implementation: str
    version: str
    distributions: dict[str, str]
    start_methods: list[str]
    has_bytecode: bool
    modules: list[str]
    prefix: str


class _Builds(Record):
    builds: dict[str, str]


class _Codec(Record):
    present: bool
    codec: str | None


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter
    descriptor: EnvironmentDescriptor
    default_start_method: str
    modules: frozenset[str]
    """Which of those that the protocols need can be imported."""
    doubtful: frozenset[str]
    """The decoders whose library was not found, and those whose system library may not do."""


def capture_environment(
    python: Path | None = None, descriptor: Path | None = None, *, isolated: bool = False
) -> Environment:
    """Ask the interpreter about itself. A descriptor that is given must describe it."""
    interpreter = Interpreter.find(python)
    interpreter = interpreter.isolated() if isolated else interpreter
    fix = "leave out --environment-descriptor, or give the --worker-python that it describes"
    given = read_document(EnvironmentDescriptor, descriptor, fix) if descriptor else None
    inventory, codecs, builds, doubtful = _query(interpreter)
    for module, distribution in (("numpy", "numpy"), ("PIL", "pillow")):
        if module not in inventory.modules:
            message = f"{interpreter.python}: has no {distribution}, which every audit needs"
            raise InputError(message, f"{interpreter.python} -m pip install {distribution}")
    frozen = read_freeze(Path(inventory.prefix))
    intact = frozen and frozen.distributions == inventory.distributions
    facts = EnvironmentFacts(
        implementation=inventory.implementation,
        python_version=inventory.version,
        distributions=inventory.distributions,
        native_codecs=codecs,
        variables=recorded_variables(interpreter.variables),
        lock_hash=frozen.lock_hash if frozen and intact else None,
        builds=builds,
    )
    known = facts.model_copy(update={"builds": None}) if given and not given.builds else facts
    if given and (changes := differences(given.projection(), known.projection())):
        raise InputError(f"{descriptor}: does not describe {interpreter.python}: {changes}", fix)
    if not inventory.has_bytecode:
        interpreter = interpreter.with_bytecode_cache(cache_directory() / "bytecode")
    environment_id = make_id("environment", facts.projection())
    return Environment(
        interpreter=interpreter,
        descriptor=EnvironmentDescriptor(**dict(facts), environment_id=environment_id),
        default_start_method=inventory.start_methods[0],
        modules=frozenset(inventory.modules),
        doubtful=doubtful,
    )


def recorded_variables(variables: Mapping[str, str]) -> dict[str, str]:
    found = {name: path_text(v) for name, v in variables.items() if _RECORDED.fullmatch(name)}
    if "LD_PRELOAD" in found:  # which libraries, not where they lie
        libraries = found["LD_PRELOAD"].replace(":", " ").split()
        found["LD_PRELOAD"] = " ".join(map(os.path.basename, libraries))
    return found


def _query(
    interpreter: Interpreter,
) -> tuple[_Inventory, dict[str, str], dict[str, str], frozenset[str]]:
    with Supervisor() as supervisor:
        log = supervisor.scratch() / "log"

        def start() -> Worker:
            return interpreter.start(supervisor, "inventory:Inventory", log, _ALLOWANCE_SECONDS)

        fix = "give --worker-python a working Python {}.{} or newer".format(*_OLDEST_PYTHON)
        try:
            worker = start()
            inventory = worker.call("interpreter", _Inventory)
        except (ChildError, OSError) as error:
            said = "".join(log.read_text(errors="replace").splitlines()[-1:])
            raise InputError(f"{interpreter.python}: {error}. {said}".strip(), fix) from error
        if tuple(map(int, inventory.version.split(".")[:2])) < _OLDEST_PYTHON:
            raise InputError(f"{interpreter.python}: is Python {inventory.version}", fix)
        adapters = load_adapters(decoder_names())[0]
        codecs, doubtful = {}, set()
        for adapter in adapters:
            try:
                found = worker.call("native_codec", _Codec, decoder=adapter.target)
            except ChildError:  # a broken library: its audit says so, if it is asked for
                found = _Codec(present=False, codec=None)
                worker.child.close()
                worker = start()
            if found.codec:
                codecs[adapter.name] = found.codec
            if adapter.contract.system_library or not found.present:
                doubtful.add(adapter.name)
        modules = [adapter.contract.module.partition(".")[0] for adapter in adapters]
        try:
            builds = worker.call("builds", _Builds, modules=modules).builds
        except ChildError as error:
            raise InputError(f"{interpreter.python}: {error}", fix) from error
        return inventory, codecs, dict(sorted(builds.items())), frozenset(doubtful)
