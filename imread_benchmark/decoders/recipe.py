"""An adapter's `open` function as Python that stands alone: what we print is what we measured."""

import inspect
import re
import textwrap
from collections.abc import Callable

from imread_benchmark.decoders.contract import Decode

_ONLY_FOR_US = re.compile(
    r"^if threads is not None:\n(?:    .*\n)+|^return decode\n|(: | -> )(bytes|Pixels|Any)\b",
    re.MULTILINE,
)


def recipe_of(open_decoder: Callable[[int | None], Decode], *calls: Callable[[], str]) -> str:
    """Its body, with no thread count and no types, and each of `calls` replaced by its value."""
    body = textwrap.dedent(inspect.getsource(open_decoder).partition("\n")[2])
    for call in calls:
        body = body.replace(f"{call.__name__}()", repr(call()))
    return _ONLY_FOR_US.sub("", body).strip() + "\n"
