"""Answer a script's trapped calls: journal each change and let it go on, or refuse it."""

import contextlib
import errno
import os
import time
from collections.abc import Callable, Iterable

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.profile.guard.calls import TORCH_MEMORY, Change, decode
from imread_benchmark.profile.guard.journal import DeniedError, Journal, Proceed
from imread_benchmark.profile.guard.keeping import CannotUndoError, Keeping, Outcome
from imread_benchmark.profile.guard.seccomp import Call, Listener

UNGUARDED = "add --allow-overwrite, and the script's changes to your files will stay"
_OUT_OF_REACH = {
    *("docker", "docker-compose", "podman", "nerdctl", "apptainer", "singularity", "enroot"),
    *("srun", "sbatch", "salloc", "qsub", "bsub", "kubectl", "systemd-run", "ssh", "sudo", "tmux"),
}
_VERBS = {"open": "write to", "resize": "write to", "remove": "delete", "rename": "replace"}
_NO_REPLACE = 1
_LONGEST_CALL_SECONDS, _WAKING_SECONDS = 2, 0.05


class Guard:
    def __init__(self, listener: Listener, keeping: Keeping, ours: Iterable[str]) -> None:
        """`ours` are files and folders of `profile`'s own, which need no guarding."""
        self.listener, self._keeping, self.journal = listener, keeping, Journal(keeping)
        self._ignored = ("/proc/", "/sys/", *(f"{os.path.realpath(path)}/" for path in ours))
        self._view = _view_of("self")
        self._torch_memory: set[str] = set()
        self._under_way: list[tuple[Call, float]] = []
        """Calls that we did not wait for, and until when they may still look up their path."""

    def answer_next(self) -> None:
        """If this raises, the call still waits, and the script must be killed."""
        if not (call := self.listener.receive()):
            return
        if call.number is None:
            raise BenchmarkError(
                "the script runs a 32-bit program, which is not guarded", UNGUARDED
            )
        try:
            change = decode(call)
            is_plain = not change.paths or self._is_unjournaled(change)
            if not is_plain and _view_of(call.thread) != self._view:
                raise BenchmarkError("the script enters a container, out of reach", UNGUARDED)
        except PermissionError:
            message = "the script runs a program that hides its calls, which is not guarded"
            raise BenchmarkError(message, UNGUARDED) from None
        except (OSError, OverflowError):  # a bad address or descriptor, or the caller has died
            self.listener.answer(call, errno.EBADF)
            return
        if is_plain:
            self.listener.answer(call)
        elif change.action == "rename" and change.flags & ~_NO_REPLACE:
            self.listener.answer(call, errno.EINVAL)  # as where a filesystem cannot exchange
        else:
            self._journal_and_answer(call, change)

    def undo(self, caches: Iterable[str]) -> Outcome:
        for path in self._torch_memory:
            with contextlib.suppress(OSError):
                os.unlink(path)
        return self.journal.undo(caches)

    def _is_unjournaled(self, change: Change) -> bool:
        """A DataLoader makes and removes shared memory for each batch, so that must be quick."""
        action, (path, *others), flags = change
        if path.startswith(TORCH_MEMORY) and not others:
            if action == "open" and flags & os.O_EXCL and not os.path.lexists(path):
                self._torch_memory.add(path)
            if path in self._torch_memory:
                if action == "remove":
                    self._torch_memory.remove(path)
                return True
        return all(f"{path}/".startswith(self._ignored) for path in change.paths)

    def _journal_and_answer(self, call: Call, change: Change) -> None:
        has_answered = False

        def proceed(has_effect: Callable[[], bool]) -> bool:
            nonlocal has_answered
            has_answered = True
            return self.listener.answer(call) and _wait_for(call, has_effect)

        self._under_way = [one for one in self._under_way if one[1] > time.monotonic()]
        while change.action in ("make", "remove", "rename") and self._under_way:
            earlier, deadline = self._under_way.pop()
            while earlier.thread != call.thread and time.monotonic() < deadline:
                if earlier.is_over:
                    break
                time.sleep(0.001)
        try:
            self._journal(change, proceed)
        except DeniedError as denied:
            self.listener.answer(call, denied.args[0])
            return
        except (CannotUndoError, OSError) as error:
            what = f"the script was about to {_VERBS.get(change.action, 'change')} this"
            cause = f"which could not be undone: {getattr(error, 'strerror', None) or error}"
            message = f"{self._keeping.shown(change.paths[-1])}: {what}, {cause}"
            fix = f"give the script another path, or --output a folder on that disk; or {UNGUARDED}"
            raise BenchmarkError(message, fix) from error
        if not has_answered and self.listener.answer(call) and change.action != "execute":
            self._under_way.append((call, time.monotonic() + _WAKING_SECONDS))

    def _journal(self, change: Change, proceed: Proceed) -> None:
        action, paths, flags = change
        path, journal, root = paths[0], self.journal, f"{self._keeping.root}/"
        if action == "execute":
            if (name := os.path.basename(path)) in _OUT_OF_REACH and os.access(path, os.X_OK):
                message = (
                    f"the command runs `{name}`, and what that does is out of the guard's reach"
                )
                raise BenchmarkError(
                    message, f"run `profile` where the script runs; or {UNGUARDED}"
                )
            return
        moves_it = action == "rename" and root.startswith(f"{path}/")
        if moves_it or any(f"{path}/".startswith(root) for path in paths):
            message = (
                f"{self._keeping.shown(path)}: the script was about to change profile's results"
            )
            raise BenchmarkError(message, "give --output a folder that the script leaves alone")
        journal.others.listen()
        if action == "open":
            journal.open(path, flags, proceed)
        elif action == "rename":
            if not (flags and os.path.lexists(paths[1])):
                journal.rename(path, paths[1], proceed)
        elif action == "make":
            journal.make(path, proceed)
        elif action == "remove":
            journal.remove(path, proceed)
        elif action == "resize":
            journal.resize(path)
        elif action == "times":
            journal.times(path)
        else:
            journal.attributes(path)


def _wait_for(call: Call, has_effect: Callable[[], bool]) -> bool:
    """The kernel does not tell us how a call ends. No other change begins meanwhile."""
    began = time.monotonic()
    while not has_effect():
        waited = time.monotonic() - began
        if call.is_over or waited > _LONGEST_CALL_SECONDS:
            return has_effect()
        time.sleep(waited / 4)
    return True


def _view_of(process: int | str) -> tuple[str, str]:
    """What its paths mean."""
    return os.readlink(f"/proc/{process}/ns/mnt"), os.readlink(f"/proc/{process}/root")
