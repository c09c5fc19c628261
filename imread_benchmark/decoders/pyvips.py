"""pyvips. It is lazy, caches its operations, and hangs in a process forked after it has decoded."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec
from imread_benchmark.decoders.recipe import recipe_of


def _open(threads: int | None) -> Decode:
    import pyvips

    pyvips.cache_set_max(0)
    if threads is not None:
        pyvips.concurrency_set(threads)
    load_jpeg, load_png = pyvips.Image.jpegload_buffer, pyvips.Image.pngload_buffer

    def decode(data: bytes) -> Pixels:
        # Sequential access decodes straight into the result, not into a copy for random access.
        if data.startswith((b"\xff\xd8", b"\x89PNG")):
            image = (load_jpeg if data[0] == 0xFF else load_png)(data, access="sequential")
        else:
            image = pyvips.Image.new_from_buffer(data, "", access="sequential")
        if image.bands != 3 or image.format != "uchar":
            if image.interpretation == "cmyk" or image.format not in ("uchar", "ushort"):
                raise ValueError("libvips has no plain way from this file's values to RGB")
            image = image.cast("uchar", shift=True)
            image = image[:3] if image.bands >= 3 else image[0].bandjoin([image[0], image[0]])
        # numpy() forces the load. It drops the axes of a single pixel.
        pixels: Pixels = image.numpy().reshape(image.height, image.width, 3)
        return pixels

    return decode


def _read_threads() -> int:
    import pyvips

    return int(pyvips.concurrency_get())


def _native_codec() -> str:
    import pyvips

    libvips = f"libvips {'.'.join(str(pyvips.version(part)) for part in range(3))}"
    codec = bundled_codec("pyvips", "pyvips_binary.libs/libvips*", "mozjpeg")
    return f"{codec} in {libvips}" if codec else libvips


DECODER = Decoder(
    contract=Contract(
        name="pyvips",
        distribution="pyvips[binary]",
        module="pyvips",
        formats=("jpeg", "png", "webp", "avif", "tiff", "gif"),
        fork_safe=False,
    ),
    open=_open,
    read_threads=_read_threads,
    native_codec=_native_codec,
    recipe=lambda: recipe_of(_open),
)
