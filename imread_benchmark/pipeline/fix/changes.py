"""Which faster parts a pipeline is given."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Changes:
    """Each is a function. Where one is None, the pipeline's own code does that work."""

    allocator: Any = None
    buffers: Any = None
    region: Any = None
    decode: Any = None
    reduce: Any = None
    resize: Any = None
    jitter: Any = None
    affine: Any = None
    fuse: Any = None
    composes: Collection[str] | None = None
    """The digests of those that it was checked on. With None, any Compose is changed."""

    @property
    def uses_opencv(self) -> bool:
        return bool(self.jitter or self.affine)

    @property
    def decodes(self) -> bool:
        return bool(self.region or self.decode or self.reduce)

    @property
    def touches_samples(self) -> bool:
        return self.decodes or self.uses_opencv or bool(self.resize or self.fuse)
