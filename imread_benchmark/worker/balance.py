"""Shape a loader's pass so that its start and its end do not decide its rate."""

BATCHES_PER_WORKER = 4
TOLERATED_IMBALANCE = 0.03


def batch_sizes(count: int, batch_size: int, workers: int) -> list[int]:
    """Full batches, then a last round that is shared out evenly.

    Batches are dealt round. With a plain tail, most workers would idle while the first ones
    finish, which a real epoch does not notice and a short pass does.
    """
    workers = max(workers, 1)
    rounds, rest = divmod(count, batch_size * workers)
    share, extra = divmod(rest, workers)
    last = [share + (worker < extra) for worker in range(workers)]
    return [batch_size] * (rounds * workers) + [size for size in last if size]


def balanced_repeats(repeats: int, item_count: int, batch_size: int, workers: int) -> int:
    """The fewest repeats, from `repeats` up, that fill the batches and load all workers alike."""
    fewest = batch_size * (BATCHES_PER_WORKER * workers if workers else 1)
    repeats = max(repeats, -(-fewest // item_count))
    while (
        workers and -(repeats * item_count) % workers > TOLERATED_IMBALANCE * repeats * item_count
    ):
        repeats += 1
    return repeats
