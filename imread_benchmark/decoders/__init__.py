"""Decoder adapters. `Contract` and `Decoder` are public: other packages build adapters on them."""

from imread_benchmark.decoders.contract import Contract, Decoder

__all__ = ["Contract", "Decoder"]
