"""Hand batches over in shared memory that is used again. Fresh pages cost more than the copy.

The buffers are files in memory without a name, so the size of /dev/shm does not limit them.
"""

import atexit
import mmap
import os
import sys
import threading
import time
import weakref
from collections import deque
from functools import cache
from types import SimpleNamespace
from typing import Any

from imread_benchmark.speedups.interceptor import patches
from imread_benchmark.speedups.speedup import Call, PassOn, Speedup, is_worker, job

_SMALL_BYTES = 2**17
_MOST_BUFFERS = 96
_FLAG_BYTES = 64
"""At a buffer's end. The training process sets the last once it has dropped its tensor."""


class _Buffer:
    def __init__(self, size: int) -> None:
        began = time.perf_counter()
        self.descriptor = os.memfd_create("imread-benchmark-batch")
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        os.ftruncate(self.descriptor, size + _FLAG_BYTES)
        self.memory = mmap.mmap(self.descriptor, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self.size, self.seconds = size, time.perf_counter() - began
        self.sendings = 0
        self.view: Any = lambda: None
        """A weak reference, which lives for as long as any tensor of this process is over it."""

    @property
    def is_free(self) -> bool:
        """One that was sent twice has two readers, and is never used again."""
        return self.view() is None and self.sendings == self.memory[-1]


class _Process:
    def __init__(self) -> None:
        self.pool: deque[_Buffer] = deque(maxlen=_MOST_BUFFERS)
        self.lock = threading.RLock()
        self.by_address: dict[int, _Buffer] = {}
        self.moved: deque[Any] = deque(maxlen=4)
        """Memory that torch has copied to send it. An array of that batch may still be over it."""
        self.borrowed: dict[int, tuple[Any, mmap.mmap]] = {}
        """The storages that no other process can read, each with its buffer."""


_process = _Process()


def _before_fork() -> None:
    """The child may read any tensor that exists now, long after this process has dropped it."""
    _process.borrowed.clear()
    _process.pool.clear()


def _after_fork() -> None:
    _process.lock = threading.RLock()


os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
atexit.register(_process.borrowed.clear)  # its weak references need torch in order to end


def _new_storage(size: int) -> Any:
    import torch

    if torch.multiprocessing.get_sharing_strategy() != "file_descriptor":  # type: ignore[no-untyped-call]
        raise PassOn("your sharing strategy, which keeps no file open for a batch")
    with _process.lock:
        buffers = list(_process.pool)
        free = [b for b in buffers if b.is_free]  # more come back while a new one is made
        buffer = next((b for b in free if size <= b.size <= 2 * size), None)
        if buffer:
            job.saved_seconds += buffer.seconds
        else:
            try:
                buffer = _Buffer(size)
            except OSError as error:
                raise PassOn(f"no buffer could be made: {error.strerror}") from None
            _process.pool.clear()  # of those that are free, and of the wrong size
            _process.pool.extend([*(b for b in buffers if b not in free), buffer])
        view = memoryview(buffer.memory)[:size]
        buffer.view, buffer.sendings, buffer.memory[-1] = weakref.ref(view), 0, 0
    storage = torch.frombuffer(view, dtype=torch.uint8).untyped_storage()
    _process.by_address[storage.data_ptr()] = buffer
    weakref.finalize(view, _process.by_address.pop, storage.data_ptr(), None).atexit = False
    return storage


def _stack(batch: Any, *, collate_fn_map: Any = None) -> Any:
    import torch

    first = batch[0]
    if not (is_worker() and _is_plain(first)):
        return NotImplemented
    size, kind = len(batch) * first.numel() * first.element_size(), (first.shape, first.dtype)
    if size < _SMALL_BYTES or type(first.new_empty(0)) is not torch.Tensor:
        return NotImplemented
    if not all(
        type(t) is type(first) and _is_plain(t) and (t.shape, t.dtype) == kind for t in batch
    ):
        return NotImplemented
    out = first.new_empty(0).set_(_new_storage(size), 0, (len(batch), *first.shape))
    return torch.stack(batch, 0, out=out)


def _is_plain(tensor: Any) -> bool:
    import torch

    is_dense = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    return bool(is_dense and tensor.is_cpu and not tensor.requires_grad)


def _lend(tensor: Any) -> Any:
    """How to pickle it for the training process. None leaves that to torch."""
    from multiprocessing.reduction import DupFd

    if not _is_plain(tensor):
        return None
    place = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
    if tensor.untyped_storage().data_ptr() not in _process.by_address and BUFFERS.is_on:
        _move(tensor, place)
    storage = tensor.untyped_storage()
    if not (buffer := _process.by_address.get(storage.data_ptr())):
        return None
    buffer.sendings += 1
    return _borrow, (DupFd(buffer.descriptor), storage.nbytes(), tensor.dtype, place)


def _move(tensor: Any, place: Any) -> None:
    """As torch moves a tensor to shared memory. Another view of it would be left behind."""
    import torch

    old = tensor.untyped_storage()
    if old.nbytes() < _SMALL_BYTES or old.is_shared() or tensor.is_inference():
        return
    if torch._C._storage_Use_Count(old._cdata) > 2:
        raise PassOn("views of other tensors")
    new = _new_storage(old.nbytes())
    new.copy_(old)
    tensor.set_(new, *place)
    BUFFERS.count()


def _borrow(handle: Any, size: int, dtype: Any, place: Any) -> Any:
    """In the training process. Its storage is made as torch makes any shared one."""
    import torch

    reductions = sys.modules["torch.multiprocessing.reductions"]
    _watch_sharing()
    _give_back()
    memory = mmap.mmap(descriptor := handle.detach(), 0)
    again = SimpleNamespace(detach=lambda: descriptor)
    storage = reductions.rebuild_storage_fd(torch.UntypedStorage, again, size)
    _process.borrowed[storage._cdata] = reductions.StorageWeakRef(storage), memory
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage, *place)


def _give_back() -> None:
    """Only torch's weak reference knows: a storage can outlive its Python object."""
    newest_first = reversed(list(_process.borrowed.items()))
    for age, (key, (storage, memory)) in enumerate(newest_first):
        if storage.expired() and _process.borrowed.pop(key, None):
            memory[-1] = 1
        elif age >= _MOST_BUFFERS:  # the script keeps it, and it should not hold two files open
            _process.borrowed.pop(key, None)


@cache
def _watch_sharing() -> None:
    """torch calls this to send a storage to another process."""
    import torch

    def wrapper_of(share: Any) -> Any:
        def wrapper(storage: Any, *arguments: Any, **options: Any) -> Any:
            _process.borrowed.pop(storage._cdata, None)
            if buffer := _process.by_address.pop(storage.data_ptr(), None):
                _process.moved.append(buffer.view())
            return share(storage, *arguments, **options)

        return wrapper

    patches.wrap(torch.UntypedStorage, "_share_fd_cpu_", wrapper_of)


@cache
def _take_over_pickling() -> None:
    """That happens in a thread of the worker's queue, after the batch has been loaded."""
    from multiprocessing.reduction import ForkingPickler

    import torch

    def wrapper_of(original: Any) -> Any:
        def wrapper(tensor: Any) -> Any:
            with BUFFERS:
                if reduced := _lend(tensor):
                    return reduced
            return original(tensor)

        return wrapper

    _watch_sharing()
    patches.wrap(vars(ForkingPickler)["_extra_reducers"], torch.Tensor, wrapper_of)


def _begin() -> None:
    if is_worker():
        _take_over_pickling()


BUFFERS = Speedup(
    "buffers",
    "the hand-over of batches",
    [
        Call(
            "torch.utils.data._utils.collate",
            "collate_tensor_fn",
            _stack,
            lambda module: [(module.default_collate_fn_map, module.torch.Tensor)],
        )
    ],
    before_batch=_begin,
    when_idle=_process.pool.clear,
)
