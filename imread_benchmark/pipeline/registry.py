"""Every part that the folders hold, and reading one from flat settings."""

from collections.abc import Iterable, Mapping
from typing import Any

from imread_benchmark.pipeline.decoding import Decoding
from imread_benchmark.pipeline.engines.processes import Processes
from imread_benchmark.pipeline.parts import Engine, P, Part, Source, Step, Transform
from imread_benchmark.plugins import classes_in

SOURCES = classes_in(f"{__package__}.sources", Source)
TRANSFORMS = sorted(classes_in(f"{__package__}.transforms", Transform), key=lambda t: t.PLACE)
ENGINES = {kind.NAME: kind for kind in classes_in(f"{__package__}.engines", Engine)}
"""By a profile's `loader`."""
STEPS = classes_in(f"{__package__}.consumers", Step)
_KINDS: list[type[Part]] = [*SOURCES, Decoding, *TRANSFORMS, *ENGINES.values(), *STEPS]
SETTING_NAMES = sorted({key for kind in _KINDS for key in kind.setting_names()})


def parts_in(settings: Mapping[str, Any], kinds: Iterable[type[P]]) -> list[P]:
    return [part for kind in kinds if (part := kind.parse(settings))]


def engine_of(settings: Mapping[str, Any]) -> Engine:
    """With only the settings that apply: without workers, theirs must not change an ID."""
    if not settings["workers"]:
        batch_size, pins = settings["batch_size"], settings.get("pin_memory")
        return Processes(workers=0, batch_size=batch_size, pin_memory=pins)
    [engine] = parts_in(settings, ENGINES.values())
    return engine
