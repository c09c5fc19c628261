"""The system calls that change a file or start a program, and the paths that each one means."""

import os
import re
import socket
import struct
from typing import NamedTuple

from imread_benchmark.profile.guard.seccomp import LONGEST_READ, Call, Only

# A letter for each argument: the (d)irectory that the next path starts from; a (p)ath, whose last
# link is followed, or a (n)ame, whose link is not; a (f)ile descriptor; a (s)ocket's address;
# flags of (o)pen, of (r)ename, of f(a)llocate, or for (l)inks.
_CALLS = (
    # name, x86-64, Arm, action, arguments
    ("openat", 257, 56, "open", "dpo"),
    ("open", 2, None, "open", "po"),
    ("creat", 85, None, "open", "p"),
    ("truncate", 76, 45, "resize", "p"),
    ("ftruncate", 77, 46, "resize", "f"),
    ("fallocate", 285, 47, "resize", "fa"),
    ("unlink", 87, None, "remove", "n"),
    ("unlinkat", 263, 35, "remove", "dn"),
    ("rmdir", 84, None, "remove", "n"),
    ("rename", 82, None, "rename", "nn"),
    ("renameat", 264, 38, "rename", "dndn"),
    ("renameat2", 316, 276, "rename", "dndnr"),
    ("mkdir", 83, None, "make", "n"),
    ("mkdirat", 258, 34, "make", "dn"),
    ("mknod", 133, None, "make", "n"),
    ("mknodat", 259, 33, "make", "dn"),
    ("link", 86, None, "make", "-n"),
    ("linkat", 265, 37, "make", "--dn"),
    ("symlink", 88, None, "make", "-n"),
    ("symlinkat", 266, 36, "make", "-dn"),
    ("bind", 49, 200, "make", "-s"),
    ("chmod", 90, None, "attributes", "p"),
    ("fchmod", 91, 52, "attributes", "f"),
    ("fchmodat", 268, 53, "attributes", "dp"),
    ("fchmodat2", 452, 452, "attributes", "dp-l"),
    ("chown", 92, None, "attributes", "p"),
    ("fchown", 93, 55, "attributes", "f"),
    ("lchown", 94, None, "attributes", "n"),
    ("fchownat", 260, 54, "attributes", "dp--l"),
    ("setxattr", 188, 5, "attributes", "p"),
    ("lsetxattr", 189, 6, "attributes", "n"),
    ("fsetxattr", 190, 7, "attributes", "f"),
    ("setxattrat", 463, 463, "attributes", "dpl"),
    ("removexattr", 197, 14, "attributes", "p"),
    ("lremovexattr", 198, 15, "attributes", "n"),
    ("fremovexattr", 199, 16, "attributes", "f"),
    ("removexattrat", 466, 466, "attributes", "dpl"),
    ("utime", 132, None, "times", "p"),
    ("utimes", 235, None, "times", "p"),
    ("futimesat", 261, None, "times", "dp"),
    ("utimensat", 280, 88, "times", "dp-l"),
    ("execve", 59, 221, "execute", "n"),
    ("execveat", 322, 281, "execute", "dn"),
)
ABSENT = (425, 437)
"""io_uring_setup and openat2 hide from a filter whether they write. Programs do without them."""
NUMBERS = {
    "x86_64": {number: (action, letters) for _, number, _, action, letters in _CALLS},
    "aarch64": {number: (action, letters) for _, _, number, action, letters in _CALLS if number},
}
_OURS = NUMBERS.get(os.uname().machine, {})
WRITES = os.O_WRONLY | os.O_RDWR
TORCH_MEMORY = "/dev/shm/torch_"
_UNNAMED, _CURRENT_DIRECTORY, _NO_FOLLOW = 0o20000000, 2**32 - 100, 0x100
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
_OF_THE_CALLER = re.compile(r"^/proc/(self|thread-self)(?=/)|^/dev(?=/fd/)")


class Change(NamedTuple):
    action: str
    paths: list[str]
    flags: int


def trapped() -> dict[int, Only | None]:
    """Never a read, nor a file without a name, nor space that is only reserved."""
    conditions: dict[int, Only | None] = dict.fromkeys(_OURS)
    for number, (_, letters) in _OURS.items():
        if "o" in letters:
            conditions[number] = Only(
                letters.index("o"), WRITES | os.O_CREAT | os.O_TRUNC, _UNNAMED
            )
        elif "a" in letters:
            conditions[number] = Only(letters.index("a"), ~1 & 0xFFFF)  # but FALLOC_FL_KEEP_SIZE
    return conditions


def decode(call: Call) -> Change:
    assert call.number is not None
    action, letters = _OURS[call.number]
    given = dict(zip(letters, call.arguments, strict=False))
    flags = given.get("o", os.O_WRONLY | os.O_CREAT | os.O_TRUNC) if action == "open" else 0
    follows = not (flags & (os.O_NOFOLLOW | os.O_EXCL) or given.get("l", 0) & _NO_FOLLOW)
    process = f"/proc/{call.thread}"
    paths, start = [], f"{process}/cwd"
    for letter, value in zip(letters, call.arguments, strict=False):
        if letter in "df":
            descriptor = value & 0xFFFFFFFF
            start = process + ("/cwd" if descriptor == _CURRENT_DIRECTORY else f"/fd/{descriptor}")
        if letter == "f":
            paths.append(os.readlink(start))
        elif letter in "pn":
            text = _text(call.read(value, LONGEST_READ)) if value else ""
            paths.append(_resolve(process, start, text, follows and letter == "p"))
        elif letter == "s":
            address = call.read(value, min(call.arguments[2] & 0xFFFF, LONGEST_READ))
            if address[:2] == struct.pack("H", socket.AF_UNIX) and (text := _text(address[2:])):
                paths.append(_resolve(process, start, text, follows=False))
    return Change(action, paths, given.get("r", flags))


def _text(data: bytes) -> str:
    return os.fsdecode(data.partition(b"\0")[0])


def _resolve(process: str, start: str, text: str, follows: bool) -> str:
    """Without links, as the caller sees it."""
    if text.startswith(TORCH_MEMORY) and text.count("/") == TORCH_MEMORY.count("/"):
        return text  # every batch comes this way
    path = os.path.join(start, _OF_THE_CALLER.sub(process, _STREAMS.get(text, text)))
    folder, name = os.path.split(path.rstrip("/"))
    if follows or not text or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)
