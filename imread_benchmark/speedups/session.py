"""Switch speed-ups on, in this process and its forks."""

from collections.abc import Collection

from imread_benchmark.speedups import interceptor


def start(names: Collection[str] | None = None) -> None:
    """By default, all that are exact."""
    interceptor.install()
    for name, speedup in interceptor.speedups().items():
        speedup.is_chosen = speedup.is_exact if names is None else name in names
