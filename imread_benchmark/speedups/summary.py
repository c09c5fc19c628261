"""The few lines that `apply` prints when the script has ended."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from imread_benchmark.speedups.cached import HIT, MISS
from imread_benchmark.speedups.interceptor import speedups
from imread_benchmark.speedups.speedup import CHECKED, MEASURED, PASSED_OVER, TURNED_OFF, USED

_MOST_REASONS = 4
_HOW = (
    "A launcher must add to PYTHONPATH, not replace it. The script needs Python 3.10 or newer, and "
    "`apply` must run in its container and on its machine."
)


@dataclass
class Summary:
    budget: int
    cached: int = 0
    shortage: str | None = None
    has_met_torch: bool = False
    counts: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    has_loaded: bool = False
    waited: float = 0
    timed: float = 0

    def add(self, news: dict[str, Any]) -> None:
        for name, event, why, count in news["counts"]:
            self.counts[name, event, why] += count
        self.waited += news["waited"]
        self.timed += news["timed"]
        self.has_loaded |= news["has_loaded"]

    def lines(self) -> Iterator[str]:
        if not self.has_loaded:
            met = "read a DataLoader" if self.has_met_torch else "imported torch"
            yield f"warning: nothing was sped up: `apply` got into no Python that {met}. {_HOW}"
            return
        if self.timed:
            yield f"training waited for data {self.waited / self.timed:.0%} of the time"
        yield f"cache: {self._cache()}"
        used = [_words(name) for name, _ in self._of(USED) if name != "cache"]
        checks = sum(self._of(CHECKED).values())
        yield f"sped up: {', '.join(used) or 'nothing'} ({checks:,} checks against the originals)"
        if decibels := [float(why) for _, why in self._of(MEASURED)]:
            yield (
                f"other pixels: of {sum(self._of(MEASURED).values()):,} images that were compared, "
                f"the worst had a PSNR of {min(decibels):.1f} dB. Others may be worse."
            )
        if passed := self._of(PASSED_OVER).most_common(_MOST_REASONS):
            reasons = (f"{why} ({_words(name)}, {_times(n)})" for (name, why), n in passed)
            yield f"passed over: {'; '.join(reasons)}"
        by_reason = defaultdict(list)
        for name, why in self._of(TURNED_OFF):
            by_reason[why].append(_words(name))
        for why, names in by_reason.items():
            yield f"warning: turned off for {', '.join(names)}: {why}"

    def _cache(self) -> str:
        if not self.budget:
            return "off"
        hits, misses = (self.counts["cache", USED, why] for why in (HIT, MISS))
        size = f"{cache_size_text(self.cached)} of at most {cache_size_text(self.budget)}"
        if not hits + misses:
            return "not used"
        end = f"; it let go when {self.shortage} ran short" if self.shortage else ""
        return f"{size}; {hits:,} of {hits + misses:,} images came from it{end}"

    def _of(self, event: str) -> Counter[tuple[str, str]]:
        found = sorted(self.counts.items())
        return Counter({(name, why): n for (name, kind, why), n in found if kind == event})


def _words(name: str) -> str:
    return speedups()[name].words


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def cache_size_text(size: int) -> str:
    """In the units of --cache-gb."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
