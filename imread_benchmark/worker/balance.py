"""How long a loader's pass must be for its start and end not to decide its rate."""

from __future__ import annotations

BATCHES_PER_WORKER = 4
TOLERATED_IMBALANCE = 0.03


def balanced_repeats(repeats: int, item_count: int, batch_size: int, workers: int) -> int:
    """The fewest repeats, from `repeats` up, that fill batches and keep all workers busy.

    Batches are dealt round. If the last round is short, some workers idle while the first one
    finishes, which a real epoch would not notice and a short pass would.
    """
    if not workers:
        return max(repeats, -(-batch_size // item_count))
    one_round = batch_size * workers
    repeats = max(repeats, -(-BATCHES_PER_WORKER * one_round // item_count))
    while True:
        rounds, rest = divmod(repeats * item_count, one_round)
        busiest = rounds * batch_size + min(rest, batch_size)
        if busiest * workers <= (1 + TOLERATED_IMBALANCE) * repeats * item_count:
            return repeats
        repeats += 1
