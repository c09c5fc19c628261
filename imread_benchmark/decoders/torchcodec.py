"""TorchCodec's CPU decoder. It always rotates by EXIF, so the adapter hides that segment."""

from __future__ import annotations

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec

_RECIPE = """\
import torch
from torchcodec.decoders import decode_jpeg

def decode(data):
    data, at = bytearray(data), 2
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != 0xDA:
        if data[at + 1] == 0xE1:  # make EXIF a comment, or the image would be rotated
            data[at + 1] = 0xFE
        at += 1 if data[at + 1] == 0xFF else 2 + (data[at + 2] << 8 | data[at + 3])
    image = decode_jpeg(torch.frombuffer(data, dtype=torch.uint8))
    return image.permute(1, 2, 0).contiguous().numpy()
"""

_SCAN, _APP1, _COMMENT, _FILL = 0xDA, 0xE1, 0xFE, 0xFF


def _without_exif(original: bytes) -> bytearray:
    """Copying the compressed bytes costs far less than rotating the pixels back."""
    data, at = bytearray(original), 2
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != _SCAN:
        if data[at + 1] == _APP1:
            data[at + 1] = _COMMENT
        at += 1 if data[at + 1] == _FILL else 2 + (data[at + 2] << 8 | data[at + 3])
    return data


def _open(_threads: int | None) -> Decode:
    import torch
    from torchcodec.decoders import decode_jpeg

    def decode(data: bytes) -> Pixels:
        image: torch.Tensor = decode_jpeg(torch.frombuffer(_without_exif(data), dtype=torch.uint8))
        # The CHW tensor is a view of HWC memory, so this copies nothing.
        return image.permute(1, 2, 0).contiguous().numpy()

    return decode


DECODER = Decoder(
    contract=Contract(
        name="torchcodec", distribution="torchcodec", module="torchcodec", imports_torch=True
    ),
    open=_open,
    native_codec=lambda: bundled_codec("torchcodec", "torchcodec.libs/libjpeg*"),
    recipe=lambda: _RECIPE,
)
