"""The one error of reading a layout."""

from collections.abc import Sequence

_LISTED = 10


class LayoutError(ValueError):
    """A dataset on disk is not what it should be. The message names the file, cause and fix."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(f"{message}\n  {fix}" if fix else message)
        self.message = message
        self.fix = fix


def listed(names: Sequence[str], between: str = ", ") -> str:
    more = f"{between}and {len(names) - _LISTED:,} more" if names[_LISTED:] else ""
    return between.join(names[:_LISTED]) + more
