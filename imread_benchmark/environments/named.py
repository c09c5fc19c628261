"""The environments of one campaign: the default, and those that a decoder names after an @."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import environment_of
from imread_benchmark.environments.environment import Environment, capture_environment
from imread_benchmark.environments.interpreter import Interpreter


@dataclass(frozen=True)
class Environments:
    default: Environment
    named: dict[str, Environment] = field(default_factory=dict)

    def add(self, pythons: Mapping[str, Path], flag: str) -> None:
        """`flag` is where the user gave them. No interpreter is asked about itself twice."""
        for name, given in pythons.items():
            python = Interpreter.find(given, flag).python
            known = {e.interpreter.python: e for e in (*self.named.values(), self.default)}
            self.named[name] = known.get(python) or capture_environment(python)

    def of(self, decoder: str) -> Environment:
        if not (name := environment_of(decoder)):
            return self.default
        if name not in self.named:
            raise InputError(f"{decoder} has no Python", f"give --environment {name}=PYTHON")
        return self.named[name]

    def other_id(self, decoder: str) -> str | None:
        return self.of(decoder).descriptor.environment_id if environment_of(decoder) else None
