"""The errors that reach the user as a short message, each with its exit status."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class BenchmarkError(Exception):
    """The work failed, or a check did not hold."""

    exit_status = 1

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(f"{message}\n  {fix}" if fix else message)
        self.message = message
        self.fix = fix


class InputError(BenchmarkError):
    """Bad usage or bad input."""

    exit_status = 2


class InterruptError(BenchmarkError):
    """A signal stopped the work."""

    exit_status = 130


class CombinedInputError(InputError):
    """Every mistake of one file, so that one edit can fix them all."""

    def __init__(self, errors: Iterable[InputError]) -> None:
        super().__init__("\nerror: ".join(str(error) for error in errors))


@contextmanager
def if_interrupted(fix: str) -> Iterator[None]:
    """Say what the next call of this command will do."""
    try:
        yield
    except InterruptError as error:
        raise InterruptError(error.message, fix) from None
    except KeyboardInterrupt:
        raise InterruptError("interrupted", fix) from None


def suggest(word: str, valid: Iterable[str]) -> str:
    """Name the nearest valid word, or all of them when none is near."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.6)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from: {', '.join(names)}"
