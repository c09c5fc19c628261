"""Hand out turns. One process works at any moment, so the machine's drift hits all alike."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field

from imread_benchmark.core.ids import seeded_rank
from imread_benchmark.measure.disturbance import stolen_seconds
from imread_benchmark.measure.frozen_turns import take_frozen_pass
from imread_benchmark.measure.process import RunProcess, live

TURN_SECONDS = 0.01
"""Of the fastest process. The shorter the turns, the better the drift cancels."""
FROZEN_TURN_SECONDS = 0.02
LEAD_IN_SHARE = 0.3
"""A process that has waited wakes on cold caches, which a plain loop never does. So it first
decodes the items before its turn for this share of a turn, off the clock."""
NO_LEAD_IN_FROM_SECONDS = 0.025
"""An item this slow hides the cold start."""
PIPELINE_SCALE = 6
"""A pipeline has far more code to warm, so its turns are this much longer. It always
has a lead-in: torch's threads spin on after a batch, and the next one must pay for that."""
PAUSE_SECONDS = 0.035
"""Stolen from one core within a short turn. The kernel counts it in hundredths of a second."""
LONGEST_STRETCH = 10
"""A far slower process takes turns with the fastest for at most this many times its own pass."""


def _take_short_turn(
    process: RunProcess, start: int, count: int, lead_in: int, core: int | None
) -> None:
    """A pause of the machine outlasts many turns, so it hits one process alone and cannot cancel.

    Only the hypervisor's counter decides, never the time taken: a slow decoder stays slow.
    """
    before = stolen_seconds()
    process.take_turn(start, count, lead_in, core)
    if not process.failure:
        stolen = (now - then for then, now in zip(before, stolen_seconds(), strict=False))
        if max(stolen) > PAUSE_SECONDS:
            process.set_turn_aside()
            process.take_turn(start, count, lead_in, core)


@dataclass
class Turns:
    """A group's timed passes. `sequential` is a group of one."""

    group: list[RunProcess]
    item_count: int
    minimum_seconds: float
    turn_seconds: float | None
    seed: int
    block: int
    _rounds: Iterator[int] = field(default_factory=itertools.count)

    def take_pass(self) -> None:
        """A pass that comes out short is extended by whole traversals.

        Discarding it and trying again would keep the slow passes and lose the fast ones.
        """
        if frozen := [process for process in live(self.group) if process.is_frozen]:
            take_frozen_pass(frozen, self._shuffled, self.turn_seconds or FROZEN_TURN_SECONDS)
        others = self._shuffled([process for process in self.group if not process.is_frozen])
        groups = itertools.groupby(others, lambda p: p.planned.config.settings_key)
        for alike in (list(processes) for _, processes in groups):
            pipeline = alike[0].planned.config.pipeline
            if unit := pipeline.turn_unit if pipeline else 1:
                self._share_pass(alike, unit)
            else:
                self._whole_passes(alike)
        for process in live(self.group):
            process.end_pass()

    def _share_pass(self, alike: list[RunProcess], unit: int) -> None:
        """The same few items to each in turn, until the fastest has been timed for long enough."""
        done, repeats = 0, max(process.calibration.logical_repeats for process in alike)
        while repeats:
            self._share_traversals(live(alike), repeats * self.item_count, unit)
            done += repeats
            timed = min((p.pass_nanoseconds / 1e9 for p in live(alike)), default=math.inf)
            short = timed < self.minimum_seconds
            repeats = math.ceil(done * (self.minimum_seconds / timed - 1)) if short else 0

    def _share_traversals(self, alike: list[RunProcess], count: int, unit: int) -> None:
        fastest = unit * min(process.calibration.seconds_per_item for process in alike)
        is_pipeline = alike[0].planned.config.pipeline is not None
        is_short = len(alike) > 1 and not is_pipeline and fastest < NO_LEAD_IN_FROM_SECONDS
        leads_in = is_short or (len(alike) > 1 and is_pipeline)
        seconds = self.turn_seconds or TURN_SECONDS * (PIPELINE_SCALE if is_pipeline else 1)
        units = math.ceil(seconds / fastest) if len(alike) > 1 else count
        lead_in = unit * math.ceil(LEAD_IN_SHARE * seconds / fastest) if leads_in else 0
        take = _take_short_turn if is_short else RunProcess.take_turn
        # With turns of one length, work that recurs every few items could always fall in a lead-in.
        spread = math.ceil(units / 2) if is_short else 0
        lengths = random.Random(seeded_rank(self.seed, self.block, next(self._rounds)))
        # A process would wake on its own last core, and a shared host's cores differ in speed.
        core, start = None, 0
        while start < count:
            length = unit * lengths.randint(max(1, units - spread), units + spread)
            for process in self._shuffled(alike):
                most = LONGEST_STRETCH * process.calibration.logical_repeats * self.item_count
                if (left := min(count, most) - start) > 0:
                    take(process, start, min(length, left), lead_in, core)
                    core = process.last_core
            start += length

    def _whole_passes(self, alike: list[RunProcess]) -> None:
        for process in alike:
            start = len(process.passes) * self.item_count  # a pipeline draws its order from this
            count = process.calibration.logical_repeats * self.item_count
            count += -count % process.calibration.turn_multiple
            while not process.failure:
                process.take_turn(start, count)
                if process.pass_nanoseconds / 1e9 >= self.minimum_seconds:
                    break

    def _shuffled(self, processes: list[RunProcess]) -> list[RunProcess]:
        """In a seeded order, with the decoders of one setting next to each other in time."""
        draw = (self.seed, self.block, next(self._rounds))

        def rank(process: RunProcess) -> tuple[bytes, bytes]:
            config = process.planned.config
            return seeded_rank(*draw, config.settings_key), seeded_rank(*draw, config.choice)

        return sorted(live(processes), key=rank)
