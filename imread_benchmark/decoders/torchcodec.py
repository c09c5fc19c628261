"""TorchCodec's CPU decoder. It always rotates by EXIF, so the adapter hides that segment."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import torch
    from torchcodec.decoders import decode_image, decode_jpeg

    def decode(data: bytes) -> Pixels:
        copy, at, is_jpeg = bytearray(data), 2, data.startswith(b"\xff\xd8")
        # Making EXIF a comment costs far less than rotating the pixels back.
        while is_jpeg and at + 4 <= len(copy) and copy[at] == 0xFF and copy[at + 1] != 0xDA:
            if copy[at + 1] == 0xE1:
                copy[at + 1] = 0xFE
            at += 1 if copy[at + 1] == 0xFF else 2 + (copy[at + 2] << 8 | copy[at + 3])
        read = decode_jpeg if is_jpeg else decode_image
        image = read(torch.frombuffer(copy, dtype=torch.uint8))
        # The CHW tensor is a view of HWC memory, so this copies nothing.
        pixels: Pixels = image.permute(1, 2, 0).contiguous().numpy()
        return pixels

    return decode


DECODER = Decoder(
    contract=Contract(
        name="torchcodec",
        distribution="torchcodec",
        module="torchcodec",
        formats=("jpeg", "png", "webp", "avif", "gif"),
        imports_torch=True,
    ),
    open=_open,
    native_codec=lambda: bundled_codec("torchcodec", "torchcodec.libs/libjpeg*"),
    recipe=lambda: recipe_of(_open),
)
