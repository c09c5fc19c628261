"""Python that stands alone, for the user to copy: a decoder and a loader as they were measured."""

import re
import textwrap

from imread_benchmark.decoders.registry import REFERENCE, library_of, load_adapter
from imread_benchmark.pipeline.parts import Engine
from imread_benchmark.plans.configuration import Configuration

_IMPORT = re.compile(r"^(?:import|from) [^(\n]+\n", re.MULTILINE)
LOAD_IMAGE = """\
def load_image(path):  # RGB, uint8, (H, W, 3)
    with open(path, "rb") as file:
        data = file.read()
    try:
        image = {decode}(data)
        if data[:2] == b"\\xff\\xd8":
            check_jpeg(data, image)
        return image
    except Exception as error:
        raise ValueError(f"{{path}}: {{error}}") from error

def check_jpeg(data, image):  # decoders fill a missing part with grey, and may raise nothing
    end = data.rfind(b"\\xff\\xd9")
    if b"\\xff\\xda" in data[end + 1 :]:
        {pillow}(data)  # raises if the file is cut short
    elif (image[-1, -1] == 128).all():  # more data changes only an unfinished picture
        longer = data[:end] + b"U" * 64 + data[end:]
        if ({pillow}(longer) != {pillow}(data)).any():
            raise ValueError("a part of this JPEG is missing")
"""
_FALLBACK = """\
def decode_any(data):
    try:
        return decode(data){guard}
    except Exception:  # Pillow reads some files that {decoder} refuses
        return decode_with_pillow(data)
"""


def python_for(
    config: Configuration, recipe: str | None, reference_recipe: str, *, only_jpeg: bool = False
) -> str:
    """Define `load_image(path)` and, for a loader, `make_loader(dataset)`.

    The fallback is always there: the files outside the sample have not been audited. A decoder
    that was audited on `only_jpeg` is given no other file.
    """
    parts, decode, pillow = [recipe or _through_adapter(config.decoder)], "decode", "decode"
    if library_of(config.decoder) != REFERENCE:
        decode, pillow = "decode_any", "decode_with_pillow"
        guard = f' if data[:2] == b"\\xff\\xd8" else {pillow}(data)' if only_jpeg else ""
        parts.append(reference_recipe.replace("def decode(", f"def {pillow}("))
        parts.append(_FALLBACK.format(decoder=config.decoder, guard=guard))
    parts.append(LOAD_IMAGE.format(decode=decode, pillow=pillow))
    if config.pipeline:
        parts.append(_make_loader(config.pipeline.engine))
    header = f"# In the environment '{config.environment}':\n" if config.environment else ""
    return header + _joined(parts)


def _make_loader(engine: Engine) -> str:
    arguments = [f"batch_size={engine.batch_size}", "shuffle=True", *engine.loader.keywords]
    call = textwrap.fill(
        f"DataLoader(dataset, {', '.join(arguments)})".replace("'", '"'),
        width=80,
        initial_indent="    return ",
        subsequent_indent=" " * 22,
    )
    signature = "def make_loader(dataset):  # its __getitem__ calls load_image"
    return f"from torch.utils.data import DataLoader\n{signature}\n{call}\n"


def _joined(parts: list[str]) -> str:
    """With all their imports first, each once."""
    imports = {line for part in parts for line in _IMPORT.findall(part)}
    header = "".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    bodies = (_IMPORT.sub("", part).strip() for part in parts)
    return "\n\n".join(filter(None, (header.strip(), *bodies)))


def _through_adapter(decoder: str) -> str:
    module, _, attribute = load_adapter(decoder).target.partition(":")
    return f"import {module}\ndecode = {module}.{attribute}.open(None)\n"
