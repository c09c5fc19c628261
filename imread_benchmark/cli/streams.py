"""After `| head` has left, the work is still finished, and its exit status stays the same."""

import io
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Pipe(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(memoryview(data))


def outlive_readers() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) and stream is getattr(sys, f"__{name}__"):
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            text = io.TextIOWrapper(pipe, stream.encoding, "backslashreplace", line_buffering=True)
            setattr(sys, name, text)
