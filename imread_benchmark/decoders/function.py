"""A user's own `module:function` as a decoder, with no packaging."""

from importlib import import_module
from operator import attrgetter
from typing import Any

from imread_benchmark.decoders.contract import Contract, Decoder


def import_function(name: str) -> Any:
    """As `pkgutil.resolve_name`, which refuses a module whose name begins with a digit."""
    module, _, function = name.partition(":")
    return attrgetter(function)(import_module(module))


def function_decoder(name: str) -> Decoder:
    """Only a worker imports the function. Its formats are not known."""
    module, _, function = name.partition(":")
    top = module.partition(".")[0]
    return Decoder(
        contract=Contract(name=name, distribution="", module=top, formats=()),
        open=lambda _threads: import_function(name),
        recipe=lambda: f"import {module}\ndecode = {module}.{function}\n",
    )
