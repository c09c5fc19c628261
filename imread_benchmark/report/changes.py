"""The changes that gave a gain, in words and JSON."""

from collections.abc import Callable, Mapping

from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.pipeline.fix.catalogue import change_words
from imread_benchmark.report.records import Json


def changes_sentence(gains: Mapping[str, Ratio], words: Callable[[str], str] = change_words) -> str:
    changes = "; ".join(f"{words(name)} ({gain.value:.2f}x)" for name, gain in gains.items())
    return f"What gains: {changes}."


def gain_records(gains: Mapping[str, Ratio]) -> list[Json]:
    return [{"name": n, "gain": gain.value, "interval": gain.interval} for n, gain in gains.items()]
