"""Whether a script could tell two results apart."""

import sys
from typing import Any


def same(ours: Any, original: Any) -> bool:
    return bool(_seen(ours) == _seen(original))


def _seen(value: Any) -> Any:
    pillow, numpy, torch = map(sys.modules.get, ("PIL.Image", "numpy", "torch"))
    kind = type(value)
    if isinstance(value, list | tuple):
        return kind, list(map(_seen, value))
    if pillow and isinstance(value, pillow.Image):
        palette = value.getpalette(None) if value.palette else None
        return kind, value.mode, value.size, repr(value.info), palette, value.tobytes()
    if numpy and isinstance(value, numpy.ndarray):
        return kind, value.dtype, value.shape, value.strides, value.flags.writeable, value.tobytes()
    if torch and isinstance(value, torch.Tensor):
        flat = value.as_subclass(torch.Tensor).contiguous().as_strided([value.numel()], [1])
        flat = flat.clone()  # after `numpy()`, the script's own could not be resized
        return kind, value.dtype, value.shape, value.stride(), _seen(flat.view(torch.uint8).numpy())
    return kind, value
