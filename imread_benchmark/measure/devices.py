"""Before any timing: which GPU a configuration gets, and whether its model can take a step."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import plural, printable
from imread_benchmark.environments.interpreter import Interpreter, R
from imread_benchmark.environments.named import Environments
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.plan import Plan

_ALLOWANCE_SECONDS = 600


class _Gpus(Record):
    names: list[str]


@dataclass(frozen=True)
class Devices:
    """Each question costs an import of torch, so none is asked twice."""

    environments: Environments
    _gpus: dict[Path, list[str]] = field(default_factory=dict)
    _tried: set[str] = field(default_factory=set)

    def gpus(self, interpreter: Interpreter) -> list[str]:
        if interpreter.python not in self._gpus:
            try:
                self._gpus[interpreter.python] = _ask(interpreter, "gpus", _Gpus).names
            except ChildError as error:
                message = f"{interpreter.python}: cannot look for a GPU: {printable(str(error))}"
                raise InputError(message, "install torch in it, or fix that") from error
        return self._gpus[interpreter.python]

    def bind(self, plan: Plan) -> Plan:
        """The plan, with this machine's kind of GPU in each configuration that uses one."""
        return replace(plan, configurations=tuple(map(self._bound, plan.configurations)))

    def try_model(self, config: Configuration) -> None:
        if not (config.pipeline and config.model):
            return
        interpreter, pipeline = self.environments.of(config.decoder).interpreter, config.pipeline
        given = {
            "model": config.model.model,
            "device": config.model.device,
            "scale": pipeline.scale,
            "crop": pipeline.crop,
            "batch_size": pipeline.engine.batch_size,
        }
        if (question := str([interpreter.python, given])) not in self._tried:
            try:
                _ask(interpreter, "step", Record, **given, folder=os.getcwd())
            except ChildError as error:
                cause = printable(str(error).removeprefix("ModelError: "))
                fix = "check the model's name, and that it suits the crop and the batch size"
                raise InputError(f"the model {config.model.model}: {cause}", fix) from error
            self._tried.add(question)

    def _bound(self, config: Configuration) -> Configuration:
        if not (device := config.gpu):
            return config
        interpreter = self.environments.of(config.decoder).interpreter
        names, index = self.gpus(interpreter), int(device.partition(":")[2] or 0)
        if index >= len(names):
            message = f"{config}: needs {device}, and torch sees {plural(len(names), 'GPU')}"
            raise InputError(message, "use the CPU or a simulated step, and no pinned memory")
        return config.changed(accelerator=names[index])


def _ask(interpreter: Interpreter, method: str, reply: type[R], **arguments: object) -> R:
    with Supervisor() as supervisor:
        log = supervisor.scratch() / "log"
        worker = interpreter.start(supervisor, "devices:DeviceCheck", log, _ALLOWANCE_SECONDS)
        return worker.call(method, reply, **arguments)
