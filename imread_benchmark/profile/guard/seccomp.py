"""Seccomp notifications: a system call waits until we have looked at it. See seccomp_unotify(2)."""

import contextlib
import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
"""Each one's AUDIT_ARCH, and its number for seccomp(2)."""
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NO_NEW_PRIVILEGES, _SET_FILTER, _CONTINUE, _SAME_CORE = 38, 1, 1, 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
LONGEST_READ = 4096
_libc = ctypes.CDLL(None, use_errno=True)
_buffer, _vectors = ctypes.create_string_buffer(LONGEST_READ), (ctypes.c_size_t * 4)()


class Only(NamedTuple):
    """A call is trapped only if this argument has one of `bits`, and none of `unless`."""

    argument: int
    bits: int
    unless: int = 0


class Call(NamedTuple):
    cookie: int
    thread: int
    number: int | None
    """None for a 32-bit program, whose numbers mean other calls."""
    arguments: list[int]

    def read(self, address: int, size: int) -> bytes:
        _vectors[:] = [ctypes.addressof(_buffer), size, address, size]
        local, remote = ctypes.byref(_vectors), ctypes.byref(_vectors, 16)
        if (count := _libc.process_vm_readv(self.thread, local, 1, remote, 1, 0)) > 0:
            return ctypes.string_at(_buffer, count)
        # Far slower, but older versions of Docker allow only this.
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    @property
    def is_over(self) -> bool:
        """False also while that is not known: the kernel tells only of a thread that sleeps."""
        try:
            with open(f"/proc/{self.thread}/syscall") as file:
                state = file.read().split()[:7]
        except OSError:
            return not os.path.exists(f"/proc/{self.thread}")
        return state not in (["running"], [str(self.number), *map(hex, self.arguments)])


def install(trapped: Mapping[int, Only | None], absent: Iterable[int]) -> int:
    """For this process and all that it starts. Returns the descriptor for a `Listener`."""
    arch, seccomp = _MACHINES[os.uname().machine]
    notify, allow = (_RETURN, 0, 0, _NOTIFY), (_RETURN, 0, 0, _ALLOW)
    steps = [(_LOAD, 0, 0, _ARCH), (_IF_EQUAL, 1, 0, arch), notify, (_LOAD, 0, 0, _NUMBER)]
    for number, only in trapped.items():
        body = [notify]
        if only:
            load = (_LOAD, 0, 0, _ARGUMENTS + 8 * only.argument)
            tests = [(_IF_ANY_BIT, 2, 0, only.unless), (_IF_ANY_BIT, 0, 1, only.bits)]
            body = [load, *tests, notify, allow]
        steps += [(_IF_EQUAL, 0, len(body), number), *body]
    for number in absent:
        steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    steps.append(allow)
    text = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(text))
    _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    # Without SPEC_ALLOW, Linux before 5.16 slows the process down against Spectre.
    flags = _NEW_LISTENER | _SPEC_ALLOW
    for extra in (_WAIT_KILLABLE, 0):  # since 5.19, a signal need not interrupt a call that waits
        if (listener := _libc.syscall(seccomp, _SET_FILTER, flags | extra, program)) >= 0:
            return int(listener)
    raise OSError(code := ctypes.get_errno(), os.strerror(code))


class Listener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self._arch = descriptor, _MACHINES[os.uname().machine][0]
        with contextlib.suppress(OSError):  # since 6.6, we can run at once on the caller's core
            fcntl.ioctl(descriptor, _SET_FLAGS, _SAME_CORE)

    def receive(self) -> Call | None:
        """None if a signal has taken the call back."""
        try:
            data = fcntl.ioctl(self.descriptor, _RECEIVE, bytes(_NOTIFICATION.size))
        except (FileNotFoundError, InterruptedError):
            return None
        cookie, thread, _, number, arch, _, *arguments = _NOTIFICATION.unpack(data)
        return Call(cookie, thread, number if arch == self._arch else None, arguments)

    def answer(self, call: Call, error: int = 0) -> bool:
        """Let it go on, or fail. False if it no longer waits."""
        reply = struct.pack("QqiI", call.cookie, 0, -error, 0 if error else _CONTINUE)
        try:
            fcntl.ioctl(self.descriptor, _SEND, reply)
        except FileNotFoundError:
            return False
        return True
