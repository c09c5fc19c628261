"""Hand batches over in shared memory that is used again. Fresh pages cost more than the copy."""

import os
import shutil
import weakref
from typing import Any

import torch
from torch.utils._pytree import tree_map
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import collate, collate_tensor_fn, default_collate_fn_map

from imread_benchmark.pipeline.fix.stand_in import StandIn

SMALL_BYTES = 2**18
ROOM_IN_BATCHES = 8
"""Of each worker. With less room than that in /dev/shm, no buffer is kept."""


class Loan:
    """A tensor at the start of a buffer, whose last byte is set while the tensor is in use."""

    def __init__(self, buffer: Any, like: Any, shape: tuple[int, ...], size: int) -> None:
        self.tensor = buffer[:size].view(like.dtype).view(shape)
        self.parts = buffer, size, like.dtype, shape
        buffer[-1] = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return borrow, self.parts


def borrow(buffer: Any, size: int, dtype: Any, shape: tuple[int, ...]) -> Any:
    """In the training process. The array lives for as long as any view of the tensor does."""
    array = buffer[:size].numpy()
    weakref.finalize(array, give_back, buffer, os.getpid())
    return torch.from_numpy(array).view(dtype).view(shape)


def give_back(buffer: Any, borrower: int) -> None:
    if os.getpid() == borrower:  # a fork frees only its own reference
        buffer[-1] = 0


def is_plain(tensor: Any) -> bool:
    """Whether a batch of such tensors is no more than its bytes, type and shape."""
    is_dense = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    is_data = is_dense and tensor.is_cpu and not tensor.requires_grad
    return is_data and type(tensor.new_empty(0)) is torch.Tensor


class ReusingCollate(StandIn):
    def __init__(self, theirs: Any) -> None:
        super().__init__(theirs, buffers=[])

    def __call__(self, samples: Any) -> Any:
        if not get_worker_info():
            return self.theirs(samples)
        if self.theirs is default_collate:
            functions = default_collate_fn_map | {torch.Tensor: self.stack_in_buffer}
            return collate(samples, collate_fn_map=functions)
        return tree_map(self.move, self.theirs(samples))

    def stack_in_buffer(self, tensors: Any, *, collate_fn_map: Any) -> Any:
        first = tensors[0]
        if not (loan := is_plain(first) and self.lend(first, (len(tensors), *first.shape))):
            return collate_tensor_fn(tensors)
        torch.stack(tensors, out=loan.tensor)
        return loan

    def move(self, value: Any) -> Any:
        is_tensor: bool = type(value) is torch.Tensor
        is_private = is_tensor and is_plain(value) and not value.is_shared()
        if not (is_private and value.is_contiguous() and (loan := self.lend(value, value.shape))):
            return value
        loan.tensor.copy_(value)
        return loan

    def lend(self, like: Any, shape: tuple[int, ...]) -> Loan | None:
        size = torch.Size(shape).numel() * like.element_size()
        if size < SMALL_BYTES:
            return None
        for buffer in self.buffers:
            if size < len(buffer) <= 2 * size and not buffer[-1]:
                return Loan(buffer, like, shape, size)
        self.buffers[:] = [buffer for buffer in self.buffers if buffer[-1]]
        info: Any = get_worker_info()
        if shutil.disk_usage("/dev/shm").free < ROOM_IN_BATCHES * info.num_workers * size:
            return None
        fresh: Any = torch.empty(size + 1, dtype=torch.uint8)
        self.buffers.append(fresh.share_memory_())
        return Loan(fresh, like, shape, size)
