"""What the runs of `profile` record as their decoder: the script uses whichever it likes."""

from typing import NoReturn

from imread_benchmark.decoders.contract import Contract, Decoder


def _refuse(_data: bytes) -> NoReturn:
    raise NotImplementedError("it stands for a script's own decoding, which only `profile` times")


DECODER = Decoder(
    contract=Contract(name="your-script", distribution="", module=""), open=lambda _threads: _refuse
)
