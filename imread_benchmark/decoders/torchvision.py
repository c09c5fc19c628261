"""torchvision's CPU decoder. It is deprecated there; nothing but this file depends on it."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec
from imread_benchmark.decoders.recipe import recipe_of


def _open(threads: int | None) -> Decode:
    import torch
    from torchvision.io import ImageReadMode, decode_image

    if threads is not None:
        torch.set_num_threads(threads)

    def decode(data: bytes) -> Pixels:
        image = decode_image(torch.frombuffer(data, dtype=torch.uint8), ImageReadMode.RGB)
        if image.dtype != torch.uint8:
            raise ValueError("torchvision keeps this file's 16 bits")
        # The CHW tensor is a view of HWC memory, so this copies nothing.
        pixels: Pixels = image.permute(1, 2, 0).contiguous().numpy()
        return pixels

    return decode


def _read_threads() -> int:
    import torch

    return torch.get_num_threads()


DECODER = Decoder(
    contract=Contract(
        name="torchvision",
        distribution="torchvision",
        module="torchvision",
        formats=("jpeg", "png", "webp", "gif"),
        imports_torch=True,
    ),
    open=_open,
    read_threads=_read_threads,
    native_codec=lambda: bundled_codec("torchvision", "torchvision.libs/libjpeg*"),
    recipe=lambda: recipe_of(_open),
)
