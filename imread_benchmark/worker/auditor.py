"""The role of a support audit's process: what one decoder makes of each item. Nothing is timed."""

import os
import sys

import numpy as np

from imread_benchmark.decoders.contract import Contract, Decode
from imread_benchmark.worker.items import checksum, form_violation, read_item
from imread_benchmark.worker.pixels import difference
from imread_benchmark.worker.probes import contract_violation
from imread_benchmark.worker.serve import describe_error, is_out_of_memory
from imread_benchmark.worker.under_test import DecoderUnderTest


class Auditor:
    _decode: Decode
    _reference: Decode
    _contract: Contract

    def open(self, decoder: str, reference: str) -> dict[str, object]:
        under_test = DecoderUnderTest(decoder, threads=None)
        self._reference = DecoderUnderTest(reference, threads=None).open()
        self._decode, self._contract = under_test.open(), under_test.decoder.contract
        recipe = under_test.decoder.recipe
        library = sys.modules.get(under_test.decoder.contract.module)
        version = getattr(library, "__version__", None)
        module = sys.modules.get(under_test.decoder.contract.name.partition(":")[0]) or library
        source = getattr(module, "__file__", None)
        return {
            "recipe": recipe() if recipe else None,
            "version": version and str(version),
            "source": source and ascii(os.path.realpath(source)),
        }

    def probe(self) -> dict[str, object]:
        return {"violation": contract_violation(self._decode, self._reference, self._contract)}

    def check(
        self,
        *,
        tar: str,
        item_id: str,
        offset: int,
        size: int,
        expected: list[int] | None,
        keep: str | None,
    ) -> dict[str, object]:
        """`expected` is the reference's height, width and checksum, if it read the item.

        Where our Pillow cannot judge them, other pixels go to the file `keep`, for `FileCheck`.
        """
        data = read_item(tar, item_id, offset, size)
        try:
            pixels = self._decode(data)
        except Exception as error:
            if is_out_of_memory(error):
                raise  # a fact about the machine, not about the image
            if isinstance(error, NotImplementedError):
                return {"status": "other-format", "detail": str(error)}
            # Pillow's header check covers the formats whose size our own parser cannot read.
            too_large = type(error).__name__ == "DecompressionBombError"
            status = "too-large" if too_large else "refused"
            return {"status": status, "detail": describe_error(error)}
        if wrong := form_violation(pixels):
            return {"status": "wrong-pixels", "detail": wrong}
        found = {"height": pixels.shape[0], "width": pixels.shape[1], "checksum": checksum(pixels)}
        # Most decoders give the reference's very bytes, which spares decoding them again.
        same = expected == list(found.values()) if expected else not keep
        if not same and keep:
            np.save(keep, pixels)
        elif not same and (wrong := difference(pixels, self._reference(data))):
            return {"status": "wrong-pixels", "detail": wrong}
        return {"status": "ok", **found}
