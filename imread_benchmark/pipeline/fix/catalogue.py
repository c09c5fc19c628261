"""Every change by its name: its words, and the code that makes it. This imports no torch."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from imread_benchmark.decoders.libturbojpeg import find_libturbojpeg
from imread_benchmark.pipeline.call import Call


class Change(NamedTuple):
    words: str
    code: str
    """`module:function`, within `pipeline`."""
    keeps_pixels: bool = True
    field: str | None = None
    """Of `Changes`, if that is not its name."""


CHANGES = {
    "allocator": Change("glibc keeps freed memory", "decoding:keep_freed_memory"),
    "buffers": Change("workers reuse their shared memory", "fix.buffers:ReusingCollate"),
    "region": Change("only the crop's region is decoded", "fix.region:decode_region"),
    "simplejpeg": Change("simplejpeg decodes", "fix.scaling:with_simplejpeg", field="decode"),
    "reduce": Change("large JPEGs are decoded at a smaller scale", "fix.scaling:shrink_for", False),
    "resize": Change("torch resizes the uint8 pixels", "transforms.resize:resize_uint8", False),
    "jitter": Change("OpenCV does the colour jitter", "fix.opencv:jittered", False),
    "affine": Change("OpenCV rotates, shears and shifts", "fix.opencv:warped", False),
    "fuse": Change("one pass makes the tensor", "fix.tensors:ToTensorAtOnce"),
}
DECODING = ("region", "simplejpeg")
"""A fix has at most one of these."""
DECODE = "decode"
"""In a plan's `fix`: its own decoder does ImageFolder's decoding."""
FOR_IMAGE_FOLDER = ("region", DECODE, "buffers", "reduce", "resize", "fuse")
WORKERS = "workers"
UINT8, FLOAT32, ONE_THREAD, COPY = ADVISED = "uint8", "float32", "one-thread", "copy"
"""These would change what a script means, so they are measured and never applied."""


def calls_of(names: Iterable[str], library: str | None = None) -> dict[str, Call]:
    """By the field of `Changes` that each fills. `library` is another process's libturbojpeg."""
    return {
        CHANGES[name].field or name: Call(
            f"imread_benchmark.pipeline.{CHANGES[name].code}",
            {"library": library or find_libturbojpeg()} if name == "region" else {},
        )
        for name in names
    }


def functions_of(names: Iterable[str]) -> dict[str, Any]:
    return {field: call.load() for field, call in calls_of(names).items()}
