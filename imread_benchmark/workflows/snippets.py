"""Python that stands alone, for the user to copy: a decoder as it was measured."""

import re

from imread_benchmark.decoders.registry import REFERENCE, library_of, load_adapter

_IMPORT = re.compile(r"^(?:import|from) [^(\n]+\n", re.MULTILINE)
_LOAD = """\
def load_image(path):  # RGB, uint8, (H, W, 3)
    with open(path, "rb") as file:
        data = file.read()
    try:
        return {decode}(data)
    except Exception as error:
        raise ValueError(f"{{path}}: {{error}}") from error
"""
_FALLBACK = """\
def decode_any(data):
    try:
        return decode(data){guard}
    except Exception:  # Pillow reads some files that {decoder} refuses
        return decode_with_pillow(data)
"""


def decode_parts(
    decoder: str, recipe: str | None, reference_recipe: str, *, only_jpeg: bool = False
) -> tuple[list[str], str]:
    """The code, and the name of the function that it defines.

    The fallback is always there: the files outside the sample have not been audited. A decoder
    that was audited on `only_jpeg` is given no other file.
    """
    own = recipe or _through_adapter(decoder)
    if library_of(decoder) == REFERENCE:
        return [own], "decode"
    fallback = reference_recipe.replace("def decode(", "def decode_with_pillow(")
    guard = ' if data[:2] == b"\\xff\\xd8" else decode_with_pillow(data)' if only_jpeg else ""
    return [own, fallback, _FALLBACK.format(decoder=decoder, guard=guard)], "decode_any"


def load_image(
    decoder: str, recipe: str | None, reference_recipe: str, *, only_jpeg: bool
) -> list[str]:
    parts, decode = decode_parts(decoder, recipe, reference_recipe, only_jpeg=only_jpeg)
    return [*parts, _LOAD.format(decode=decode)]


def joined(parts: list[str], between: str = "\n\n") -> str:
    """With all their imports first, each once."""
    imports = {line for part in parts for line in _IMPORT.findall(part)}
    header = "".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    bodies = (_IMPORT.sub("", part).strip() for part in parts)
    return between.join(filter(None, (header.strip(), *bodies)))


def _through_adapter(decoder: str) -> str:
    module, _, attribute = load_adapter(decoder).target.partition(":")
    return f"import {module}\ndecode = {module}.{attribute}.open(None)\n"
