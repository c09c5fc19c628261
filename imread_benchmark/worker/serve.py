"""Wait for a request, do what it says, answer. Each request names a method of the role."""

import atexit
import json
import os
import re
import socket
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

own_descriptors: list[int] = []
"""Those of this process's conversation, which a fork that starts another must close."""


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
    own_descriptors[:] = request_descriptor, reply_descriptor
    for descriptor in own_descriptors:
        os.set_inheritable(descriptor, False)
    handler = None
    with (
        open(request_descriptor, "rb") as requests,
        socket.socket(fileno=reply_descriptor) as replies,
    ):
        for line in requests:
            arguments = json.loads(line)
            method = arguments.pop("method")
            if count := arguments.get("descriptors"):
                arguments["descriptors"] = socket.recv_fds(replies, 1, count)[1]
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
            replies.sendall(json.dumps(reply).encode() + b"\n")
            if method == "finish":
                # Free semaphores and temporary files, but skip the slow teardown of torch.
                atexit._run_exitfuncs()
                os._exit(0)
