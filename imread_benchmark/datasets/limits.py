"""The limit on a workload's bytes, which every run of it holds in memory."""

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import size_text


def check_byte_limit(workload_id: str, size: int, limit: int, shrink: str) -> None:
    """`shrink` says how to make this kind of workload smaller."""
    if size > limit:
        raise InputError(
            f"{workload_id} would hold at least {size:,} bytes ({size_text(size)}), over the "
            f"--compressed-byte-limit of {limit:,}",
            f"{shrink}, or raise the limit if every run has the memory for it",
        )
