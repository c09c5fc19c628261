"""The changes that gave a gain, in words and JSON."""

from collections.abc import Mapping

from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.core.text import plural
from imread_benchmark.pipeline.fix.catalogue import CHANGES, WORKERS
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.records import Json


def change_words(name: str, changed: Configuration) -> str:
    if name in CHANGES:
        return CHANGES[name].words
    if name == WORKERS:
        return f"loading with {plural(changed.workers or 0, 'worker')}"
    if name == "pinning":
        return "batches are pinned" if changed.settings.get("pin_memory") else "no batch is pinned"
    return "threads load" if name == "threads" else f"{name} decodes"


def changes_sentence(gains: Mapping[str, Ratio], changed: Configuration) -> str:
    words = (f"{change_words(name, changed)} ({gain.value:.2f}x)" for name, gain in gains.items())
    return f"What gains: {'; '.join(words)}."


def gain_records(gains: Mapping[str, Ratio]) -> list[Json]:
    return [{"name": n, "gain": gain.value, "interval": gain.interval} for n, gain in gains.items()]
