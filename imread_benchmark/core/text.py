"""Names and quantities as people read them."""

import os


def path_text(path: str | os.PathLike[str]) -> str:
    """A path as valid Unicode, with bytes that are not UTF-8 spelled `\\xe9`."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot forge or hide a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def count_text(count: int, noun: str, is_estimate: bool) -> str:
    """An estimate keeps two digits."""
    if not is_estimate:
        return plural(count, noun)
    return f"about {plural(int(float(f'{count:.2g}')), noun)}"


def size_text(size: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} bytes"
