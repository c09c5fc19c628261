"""What a run needs of the machine, and the sizes of a workload from which that is estimated."""

from dataclasses import dataclass

# Private memory after the imports, rounded up from Linux with a CUDA build of torch.
PLAIN_PROCESS_BYTES = 64 * 2**20
TORCH_PROCESS_BYTES = 448 * 2**20
# Pillow needs the most: two padded images, the bytes in pieces and joined, then the array.
DECODE_BYTES_PER_PIXEL = 18


@dataclass(frozen=True)
class WorkloadSize:
    compressed_bytes: int
    pixel_counts: tuple[int, ...]
    """Of each item, largest first."""
    largest_name: str = ""

    def largest(self, count: int) -> int:
        """The pixels of the `count` largest items, going round if there are fewer."""
        rounds, rest = divmod(count, max(len(self.pixel_counts), 1))
        return (rounds * sum(self.pixel_counts) if rounds else 0) + sum(self.pixel_counts[:rest])

    @property
    def decoding_bytes(self) -> int:
        return DECODE_BYTES_PER_PIXEL * self.largest(1)


@dataclass(frozen=True)
class Footprint:
    """What a run needs at its peak. `memory` includes `shared_memory`."""

    memory: int
    shared_memory: int = 0
    open_files: int = 32
