"""A user's own Dataset, in the script that `profile` has stopped."""

from dataclasses import dataclass

from imread_benchmark.pipeline.parts import Source

CHANGES = {
    "allocator": "glibc keeps freed memory",
    "region": "only the crop's region is decoded",
    "simplejpeg": "simplejpeg decodes",
    "reduce": "large JPEGs are decoded at a smaller scale",
    "resize": "torch resizes the uint8 pixels",
    "jitter": "OpenCV does the colour jitter",
    "fuse": "ToTensor and Normalize share one buffer",
}


@dataclass(frozen=True, kw_only=True)
class Script(Source):
    script: str
    """The digest of its pipeline."""
    fix: str | None = None
    """Some of `CHANGES`, with a + between them."""

    @property
    def names(self) -> list[str]:
        return self.fix.split("+") if self.fix else []

    @property
    def name(self) -> str:
        return " + ".join(["your pipeline", *self.names])
