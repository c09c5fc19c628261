"""What a plan names, and no run of it would use. A missing run is easily overlooked."""

from collections.abc import Iterator

from imread_benchmark.core.yamlfile import YamlFile
from imread_benchmark.decoders.registry import REFERENCE, environment_of, in_environment
from imread_benchmark.pipeline.decoding import RETIRED_FIXES
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.schema import PlanFile


def unused(file: YamlFile, typed: PlanFile, configs: tuple[Configuration, ...]) -> tuple[str, ...]:
    found = _unused(typed, configs)
    return tuple(f"{file.path}:{file.line_of(*where)}: {text}" for where, text in found)


def _unused(
    typed: PlanFile, configs: tuple[Configuration, ...]
) -> Iterator[tuple[tuple[str, ...], str]]:
    named = {environment_of(decoder) for decoder in typed.matrix.decoders}
    for name in typed.environments or ():
        if name.strip().lower() not in named:
            example = in_environment(REFERENCE, name)
            yield ("environments", name), f"no decoder is measured in {name}: add {example}"
    for name in typed.matrix.decoders:
        if all(config.decoder != name for config in configs):
            cause = "no layout or profile of the plan can use it"
            yield ("matrix", "decoders", name), f"{name} is never measured: {cause}"
    for protocol_id, section in typed.matrix.protocols.items():
        measured = [c.pipeline for c in configs if c.pipeline and c.protocol_id == protocol_id]
        for name in RETIRED_FIXES.keys() & {n for p in measured for n in p.decoding.fix_names}:
            text = f"the fix `{name}` no longer exists, so it cannot run: {RETIRED_FIXES[name]}"
            yield ("matrix", "protocols", protocol_id, "worker_profiles"), text
        for key, text in section.unused(measured):
            yield ("matrix", "protocols", protocol_id, key), text
