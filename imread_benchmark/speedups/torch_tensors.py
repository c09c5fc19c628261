"""Which tensors the C kernels may read, and where torchvision's v2 keeps its calls."""

import ctypes
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from imread_benchmark.speedups.speedup import Call

V2 = "torchvision.transforms.v2.functional"
_WRITABLE = 0x200
_view: Callable[[int, int, int], memoryview] = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int
)(("PyMemoryView_FromMemory", ctypes.pythonapi))


def is_plain(tensor: Any, dtype: Any) -> bool:
    """Whether its memory holds its values, and torch keeps no record of what is done with it."""
    torch = sys.modules["torch"]
    if type(tensor) is not torch.Tensor or tensor.dtype is not dtype or not tensor.is_cpu:
        return False
    if tensor.requires_grad or tensor.layout is not torch.strided or tensor.is_nested:
        return False
    is_traced = torch._C._is_tracing() or torch._C._len_torch_dispatch_stack()
    return not (tensor.is_neg() or is_traced) and torch._C._has_storage(tensor)


def memory_of(tensor: Any) -> memoryview:
    """Of a contiguous one that the caller keeps. After `numpy()` it could not be resized."""
    return _view(tensor.data_ptr(), tensor.numel() * tensor.element_size(), _WRITABLE)


def v2_call(name: str, kind: str, faster: Callable[..., Any]) -> Call:
    """v2 looks a call up by its function and by the input's class, whose full name is `kind`."""

    def places(module: ModuleType) -> list[tuple[Any, Any]]:
        table = module._utils._KERNEL_REGISTRY[getattr(module, name)]
        keys = [key for key in table if f"{key.__module__}.{key.__name__}" == kind]
        # An entry may be a function of v1 that was wrapped before v2 was imported.
        return [(table, key) for key in keys if not hasattr(table[key], "__prepare_scriptable__")]

    return Call(V2, name, faster, places)


def v2_calls(name: str, faster: Callable[..., Any]) -> list[Call]:
    """For a plain tensor, and for a `tv_tensors.Image`."""

    def for_image(image: Any, /, *arguments: Any, **options: Any) -> Any:
        tv_tensors = sys.modules["torchvision.tv_tensors"]
        if type(image) is not tv_tensors.Image:
            return NotImplemented
        result = faster(image.as_subclass(sys.modules["torch"].Tensor), *arguments, **options)
        return result if result is NotImplemented else result.as_subclass(tv_tensors.Image)

    return [
        v2_call(name, "torch.Tensor", faster),
        v2_call(name, "torchvision.tv_tensors._image.Image", for_image),
    ]
