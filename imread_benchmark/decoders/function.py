"""A user's own `module:function` as a decoder, with no packaging."""

from collections.abc import Callable

from imread_benchmark.decoders.contract import Contract, Decode, Decoder


def function_decoder(name: str, find: Callable[[str], Decode]) -> Decoder:
    """`find` imports the function, which only a worker does. Its formats are not known."""
    module, _, function = name.partition(":")
    top = module.partition(".")[0]
    return Decoder(
        contract=Contract(name=name, distribution="", module=top, formats=()),
        open=lambda _threads: find(name),
        recipe=lambda: f"import {module}\ndecode = {module}.{function}\n",
    )
