"""Worker sweeps, and the rule that says which go on to more workers. Pure functions."""

from collections.abc import Mapping

from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.plans.configuration import Configuration

NEXT_WORKERS = {8: 12, 12: 16}
"""From the top of a stage to the top of the next."""
FIRST_TOP = 8
LEAST_GAIN = 1.05


def sweep_of(top: Configuration, configs: list[Configuration]) -> list[Configuration]:
    """The configurations that differ from `top` only by having fewer workers."""
    return [
        config
        for config in configs
        if (config.protocol_id, config.decoder, config.threads)
        == (top.protocol_id, top.decoder, top.threads)
        and config.workers is not None
        and config.workers < (top.workers or 0)
        and top.pipeline
        and config.pipeline == top.pipeline.with_workers(config.workers)
    ]


def goes_on(top: Cell, below: Mapping[int, Cell]) -> bool:
    """A cell that peaks at 8 gets 12. It gets 16 if 12 beat 8 by 5%, and lost in no block."""
    if top.config.workers == FIRST_TOP:
        return all(top.images_per_second > cell.images_per_second for cell in below.values())
    before, blocks = below[FIRST_TOP], sorted(top.blocks)
    pairs = zip(top.rates(blocks), before.rates(blocks), strict=True)
    gain = top.images_per_second / before.images_per_second
    return gain >= LEAST_GAIN and all(rate >= earlier for rate, earlier in pairs)


def sweeps(configs: list[Configuration]) -> list[list[Configuration]]:
    """Those that differ only in their workers, from the fewest up. 0 workers may start several."""
    by_decoder = group_by(configs, lambda config: (config.decoder, config.threads))
    found, taken = [], set[str]()
    for config in sorted(configs, key=lambda config: -(config.workers or 0)):
        if config.config_id not in taken:
            below = sweep_of(config, by_decoder[config.decoder, config.threads])
            found.append([*sorted(below, key=lambda config: config.workers or 0), config])
            taken.update(fewer.config_id for fewer in below)
    places = {config.config_id: place for place, config in enumerate(configs)}
    return sorted(found, key=lambda sweep: places[sweep[-1].config_id])
