"""The choices of `run`, by its own rules, on invented rates."""

import math
from types import SimpleNamespace as Stand

from imread_benchmark.decode.job import MOST_CONTENDERS
from imread_benchmark.decode.stages import LOADER_BLOCKS, LOOKS, SCREEN_BLOCKS
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.looks import is_clear_loser
from imread_benchmark.evidence.selection import contenders, select


def _cell(decoder, workers, rates, looks):
    run = Stand(platform=Stand(host="host"), measurement=Stand(looks=looks))
    blocks = {n: Stand(run=run, summary=Stand(images_per_second=r)) for n, r in rates.items()}
    return Cell(Stand(decoder=decoder, workers=workers), "support", blocks)


def simulated_run(draw, speeds, noise, gain_of_workers=1.6):
    """`speeds` are the decoders' true rates. Returns the advice, and those that the screen kept."""
    rates, kept = {name: {} for name in speeds}, list(speeds)
    for block in range(SCREEN_BLOCKS):
        kept = [
            name
            for name in kept
            if name == "pillow"
            or not is_clear_loser(rates[name], [rates[o] for o in rates if o != name], LOOKS)
        ]
        for name in kept:
            rates[name][block] = speeds[name] * math.exp(draw.gauss(0, noise))
    near = contenders([_cell(name, None, rates[name], LOOKS) for name in kept])
    rivals = [cell.config.decoder for cell in near if cell.config.decoder != "pillow"]
    cells = [
        _cell(
            name,
            workers,
            {n: mean * math.exp(draw.gauss(0, noise)) for n in range(LOADER_BLOCKS)},
            [],
        )
        for name in ("pillow", *rivals[:MOST_CONTENDERS])
        for workers, mean in ((0, speeds[name]), (2, speeds[name] * gain_of_workers))
    ]
    return select(cells).chosen.config.decoder, kept
