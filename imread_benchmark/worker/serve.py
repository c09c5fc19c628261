"""Wait for a request, do what it says, answer. Each request names a method of the role."""

import atexit
import json
import os
import re
import sys
import traceback
from pkgutil import resolve_name

from imread_benchmark.worker.pauses import PausedError

_OUT_OF_MEMORY = re.compile(
    r"MemoryError|(out of|insufficient|allocate|not enough) memory|bad_alloc"
    r"|memory allocation fail",
    re.IGNORECASE,
)
_ADDRESS_OR_SOURCE_LINE = re.compile(r" ?<[^<>]* at 0x[0-9a-f]+>| /\S+\.(c|cc|cpp):\d+[,:]?")


def describe_error(error: BaseException) -> str:
    """One line, the same in every process."""
    lines = str(error).strip().splitlines() or [""]
    # DataLoader wraps a worker's error in its traceback, which ends with the cause.
    if any(line.startswith("Original Traceback") for line in lines):
        return lines[-1][:300]
    text = _ADDRESS_OR_SOURCE_LINE.sub("", lines[0])
    return f"{type(error).__name__}: {text}".removesuffix(": ")[:300]


def is_out_of_memory(error: BaseException) -> bool:
    """Native libraries say it in words, with an exception of their own."""
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def serve(role: str, request_descriptor: int, reply_descriptor: int) -> None:
    os.set_inheritable(request_descriptor, False)
    os.set_inheritable(reply_descriptor, False)
    handler = None
    with open(request_descriptor, "rb") as requests, open(reply_descriptor, "wb") as replies:
        for line in requests:
            arguments = json.loads(line)
            method = arguments.pop("method")
            try:
                handler = handler or resolve_name(role)()
                reply = {"result": getattr(handler, method)(**arguments) or {}}
            except Exception as error:
                traceback.print_exc()
                reply = {
                    "error": describe_error(error),
                    "out_of_memory": is_out_of_memory(error),
                    "paused": isinstance(error, PausedError),
                }
            sys.stdout.flush()  # we may be killed as soon as we have answered
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()
            if method == "finish":
                # Free semaphores and temporary files, but skip the slow teardown of torch.
                atexit._run_exitfuncs()
                os._exit(0)
