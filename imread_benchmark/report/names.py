"""Short names for configurations, platforms and numbers, the same in every table and figure."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.core.text import plural
from imread_benchmark.plans.plan import Configuration
from imread_benchmark.protocols.registry import PROTOCOLS


def decoder_text(config: Configuration) -> str:
    return config.decoder + (f", {plural(config.threads, 'thread')}" if config.threads else "")


def settings_parts(config: Configuration, *, workers: bool = True) -> list[str]:
    protocol = PROTOCOLS.get(config.protocol_id)
    parts = protocol.describe(config.settings).split(", ") if protocol else []
    left_out = None if workers else plural(config.workers or 0, "worker")
    return [part for part in parts if part and part != left_out]


@dataclass(frozen=True)
class Labels:
    """Names some configurations by what sets them apart. What they share goes in a heading."""

    shared: list[str]
    workers: bool

    @classmethod
    def of(cls, configs: Iterable[Configuration], *, workers: bool = True) -> "Labels":
        first, *others = [settings_parts(config, workers=workers) for config in configs] or [[]]
        return cls([part for part in first if all(part in other for other in others)], workers)

    def __call__(self, config: Configuration) -> str:
        own = [p for p in settings_parts(config, workers=self.workers) if p not in self.shared]
        return ", ".join([decoder_text(config), *own])


def platform_names(panels: Iterable[Panel]) -> dict[str, str]:
    """By ID: the machine type, or the CPU of a local machine. Like names get a bit of the ID."""
    names = {}
    for panel in panels:
        platform, name = panel.platform, "unknown platform"
        if platform and platform.machine_type != "local":
            name = platform.machine_type
        elif platform:
            cpu = re.sub(r" \(cpu family.*|\((R|TM)\)| Processor| CPU\b| @.*", "", platform.cpu)
            name = f"{cpu}, {plural(platform.usable_cores, 'core')}"
        names[panel.record.platform_id] = name
    uses = Counter(names.values())
    return {key: name + f" {key[:8]}" * (uses[name] > 1) for key, name in names.items()}


def rate_text(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 99.95 else f"{rate:#.3g}"


def ratio_text(value: float) -> str:
    """Two decimals, or two significant digits where those would be lost."""
    return f"{value:.2f}" if 0.1 <= value < 1e4 else f"{value:.2g}"


def interval_text(ratio: Ratio) -> str | None:
    return " to ".join(map(ratio_text, ratio.interval)) if ratio.interval else None
