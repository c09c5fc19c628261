"""Pillow's calls are put off, and other decoders do them. A script cannot tell.

These tests also fuzz the JPEG and PNG code. Under sanitizers, in a clone that you then throw away:

    rm -rf imread_benchmark/speedups/kernels/build
    CC="cc -fsanitize=address,undefined -fno-sanitize-recover=all" ./dev true
    LD_PRELOAD="$(cc -print-file-name=libasan.so) libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0 \\
        PYTHONMALLOC=malloc .venv/bin/pytest -n0 tests/speedups/test_decoding.py
"""

import copy
import io
import pickle
import random
import struct
import zipfile
import zlib
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFile, ImageOps, PngImagePlugin

from imread_benchmark.speedups.calls import png
from imread_benchmark.speedups.calls.defer import _PixelAccess
from imread_benchmark.speedups.interceptor import loading
from imread_benchmark.speedups.speedup import Speedup
from tests.images import encode, picture
from tests.speedups.outcomes import assert_same, count, noisy, opened, outcome

EVERY = ("cache", "region", "png", "resample", "fuse")
SAMPLINGS = [getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{n}") for n in (411, 420, 422, 440, 444)]


def some_jpeg(draws):
    size = draws.choice([(draws.randint(101, 300), draws.randint(101, 300)), (5, 2100), (2100, 5)])
    pixels = np.asarray(noisy(draws.randrange(99), size))
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, draws.choice(SAMPLINGS)]
    options += [cv2.IMWRITE_JPEG_RST_INTERVAL, draws.choice([0, 0, 1, 7])]
    pixels = pixels[..., 0] if draws.random() < 0.2 else pixels
    return cv2.imencode(".jpg", pixels, options)[1].tobytes()


def some_box(draws, size):
    (left, right), (top, bottom) = (sorted(draws.sample(range(side + 1), 2)) for side in size)
    return left, top, right, bottom


def damaged(draws, data, start):
    data, at = bytearray(data), draws.randrange(start, len(data))
    harms = [b"", bytes([draws.randrange(256)]), bytes([255, draws.randrange(256)]), bytes(200)]
    harm = draws.choice(harms)
    data[at : at + len(harm) if harm else None] = harm
    return bytes(data)


def test_a_region_is_the_crop_of_the_whole_at_every_sampling_and_scale(start):
    start("region")
    draws = random.Random(0)
    for _ in range(400):
        data, shrink, seed = some_jpeg(draws), draws.choice([1, 1, 1, 2]), draws.random()

        def crop(data=data, shrink=shrink, seed=seed):
            image = opened(data)
            image.draft(None, (image.width // shrink, image.height // shrink))
            return image.crop(some_box(random.Random(seed), image.size))

        assert_same(crop)
    assert count("region") > 300


@pytest.mark.parametrize("allows_truncation", [False, True])
def test_damage_anywhere_gives_pillows_pixels_or_its_error_at_the_same_call(
    start, monkeypatch, allows_truncation
):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", allows_truncation)
    start("region")
    draws, errors = random.Random(1), 0
    for _ in range(600):
        whole = some_jpeg(draws)
        data = damaged(draws, whole, draws.choice([2, len(whole) // 2]))
        box = some_box(draws, opened(whole).size)

        def crop(data=data, box=box):
            try:
                image = opened(data).convert("RGB")
            except Exception as error:
                return type(error)
            return image.crop(box)

        errors += isinstance(assert_same(crop), type)
    assert count("region") > 150
    assert errors > (0 if allows_truncation else 100)


def test_ten_crops_decode_an_image_once(start):
    start("region")
    files = [encode(noisy(seed)) for seed in range(4)]

    def crops(data):
        image = opened(data).convert("RGB")
        return [np.array(image.crop((n, n, 99 + n, 99))) for n in range(10)]

    assert_same(lambda: crops(files[0]))  # the first shows that there are several
    before = count("region")
    assert_same(lambda: list(map(crops, files[1:])))
    assert count("region") - before == 3


def chunk(body):
    return (len(body) - 4).to_bytes(4, "big") + body + zlib.crc32(body).to_bytes(4, "big")


def with_late_text(data):
    return data[:-12] + chunk(b"tEXtlate\0words") + data[-12:]


@cache
def specimens():
    image, exif, text = noisy(0, (210, 130)), Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112] = 6
    text.add_text("early", "words")
    frames = {"save_all": True, "append_images": [noisy(1, image.size)]}
    return {
        "jpeg": encode(image),
        "progressive": encode(image, progressive=True),
        "grey": encode(image.convert("L")),
        "cmyk": encode(image.convert("CMYK")),
        "rotated": encode(image, exif=exif.tobytes()),
        "cut": encode(image)[:-3000],
        "mpo": encode(image, "MPO", **frames),
        "png": encode(image, "PNG", pnginfo=text),
        "late-text": with_late_text(encode(image, "PNG")),
        "bad-late-text": encode(image, "PNG")[:-12] + chunk(b"zTXtk\0\7x") + chunk(b"IEND"),
        "alpha": encode(Image.merge("RGBA", [*image.split(), image.convert("L")]), "PNG"),
        "transparent": encode(image, "PNG", transparency=image.getpixel((0, 0))),
        "mask": encode(image.quantize(9), "PNG", transparency=2),
        "grey-mask": encode(image.convert("L"), "PNG"),
        "16-bit": encode(Image.fromarray(np.asarray(image)[..., 0].astype("<u2") * 200), "PNG"),
        "apng": encode(image, "PNG", **frames),
        "webp": encode(image, "WEBP"),
        "gif": encode(image, "GIF", **frames),
        "tiff": encode(image, "TIFF"),
    }


def state(image):
    image.load()
    return [image.fp is None, image.tile, image.readonly, getattr(image, "text", None), image]


def drawn(image):
    first = image.convert("RGB")
    second = first.copy()
    ImageDraw.Draw(second).line((0, 0, 99, 99), "red")
    part = first.crop((0, 0, 50, 50))
    first.paste("blue", (0, 0, 9, 9))
    return [first, second, part, image]


def closed_first(image):
    with image:
        part = image.crop((5, 5, 200, 100))
    image.close()
    return [part, image.copy()]


def each_frame(image):
    first = image.copy()
    image.seek(getattr(image, "n_frames", 1) - 1)
    return [first, image.crop((1, 1, 50, 50))]


def thumbnail(image):
    image.thumbnail((70, 70))
    return image


def given_a_palette(image):
    image.load()
    image.putpalette(bytes(range(255, -1, -1)) * 3)
    return [image.convert("RGB"), image.crop((1, 1, 50, 50))]


def used_after_with(image):
    with image:
        pass
    return image.convert("RGB")


def accessed_after(change):
    def use(image):
        _PixelAccess.is_wanted = False
        pixels = image.load()
        change(image)
        pixels[3, 4] = pixels[200, 100]
        return pixels[3, 4], pixels[9, 9], outcome(lambda: image.crop((0, 0, 9, 9)))

    return use


USES = [
    *(state, drawn, closed_first, each_frame, thumbnail, np.array),
    *(given_a_palette, used_after_with),
    *map(accessed_after, (id, thumbnail, lambda image: image.close(), drawn)),
    lambda image: image.convert("RGB").resize((120, 90), 2).crop((7, 9, 99, 77)),
    lambda image: image.crop((3.5, 4.5, 200.2, 99)).crop((9, 9, 80, 80)).resize([31, 33], 0),
    lambda image: [image.crop((-5, -5, 400, 50)), image.crop((5, 5, 5, 5))],
    lambda image: image.crop((9, 9, 5, 5)),
    lambda image: image.resize((0, 5)),
    lambda image: image.resize((9.0, 5)),
    lambda image: image.resize((9, 5), 99),
    lambda image: ImageOps.exif_transpose(image).convert("L"),
    lambda image: pickle.loads(pickle.dumps(image.convert("RGB"))),
    lambda image: copy.deepcopy(image.copy()),
]


@pytest.mark.parametrize("checks", ["none", "of loads", "of pixels", "all"])
@pytest.mark.parametrize("name", specimens())
def test_any_use_of_any_file_gives_what_pillow_gives_from_the_cache_too(
    start, monkeypatch, name, checks
):
    """In a long job, one kind of check is due while the other, which would mend it, is not."""

    def is_due(_speedup, kind=None):
        return checks in ("all", "of loads" if isinstance(kind, str) else "of pixels")

    start(*EVERY)
    monkeypatch.setattr(Speedup, "is_due", is_due)
    data = specimens()[name]
    for use in USES:
        monkeypatch.setattr(_PixelAccess, "is_wanted", False)
        assert_same(lambda use=use: use(opened(data)), times=2)
    assert bool(count("cache", why="hit")) == (
        name not in ("cut", "bad-late-text", "apng", "gif", "tiff")
    )


def test_pixel_access_reads_and_writes(start, monkeypatch):
    monkeypatch.setattr(_PixelAccess, "is_wanted", False)
    start(*EVERY)
    data = encode(noisy())

    def poke():
        pixels = (image := opened(data)).load()
        pixels[3, 4] = pixels[100, 100]
        return image

    assert_same(poke, times=3)


def test_a_file_is_closed_when_pillow_would_close_it_and_a_zip_member_is_cached(start, tmp_path):
    start(*EVERY)
    (path := tmp_path / "a.jpg").write_bytes(encode(noisy()))
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as writer:
        writer.write(path, "a.jpg")

    def load():
        ours = (image := Image.open(path)).fp
        with zipfile.ZipFile(archive).open("a.jpg") as theirs:
            return [image.copy(), Image.open(theirs).copy(), ours.closed, theirs.closed]

    assert assert_same(load, times=2)[2:] == [True, False]
    assert count("cache", why="hit") == 2


def test_an_image_that_outlives_its_batch_holds_only_its_pixels(start):
    start(*EVERY)
    data = encode(noisy())
    with loading():
        kept = opened(data).resize((20, 20))
    assert vars(kept).keys() == vars(opened(data).resize((20, 20))).keys()


@pytest.mark.parametrize("library", ["zlib", "libdeflate"])
def test_a_png_is_decoded_as_pillow_and_opencv_would_even_if_damaged(
    start, monkeypatch, tmp_path, library
):
    assert png._inflater() is not png._with_zlib
    if library == "zlib":
        monkeypatch.setattr(png, "_inflater", lambda: png._with_zlib)
    start("png")
    draws = random.Random(2)
    for number in range(60):
        image = noisy(number, (draws.randint(130, 140), 130))
        data = some_png(draws, image)
        if number % 3 == 1:
            data = damaged(draws, data, 8)
        elif number % 3 == 2:
            data = with_right_checksums(damaged(draws, data[:-16], 60).ljust(len(data) - 16), data)
        (path := tmp_path / "a.png").write_bytes(data)
        assert_same(lambda data=data: opened(data).copy())
        assert_same(lambda path=path: cv2.imread(str(path)))
        assert_same(lambda data=data: cv2.imdecode(np.frombuffer(data, "u1"), -1))
    assert count("png") > 30


@pytest.mark.parametrize(("kind", "length"), [(b"bKGD", 3), (b"iTXt", 9_000_000)])
def test_a_png_that_opencv_refuses_for_a_chunks_length_is_refused(start, kind, length):
    start("png")
    whole = encode(noisy(), "PNG")
    data = np.frombuffer(whole[:33] + chunk(kind + bytes(length)) + whole[33:], "u1")
    assert assert_same(lambda: cv2.imdecode(data, 1)) is None


def some_png(draws, image):
    """Any bytes are a row under any filter, so each row gets one at random."""
    colour, channels = draws.choice([(2, 3), (2, 3), (6, 4), (0, 1)])
    rows = np.array(image.convert("RGBA")).reshape(image.height, -1)[:, : image.width * channels]
    filters = np.array([draws.randrange(5) for _ in rows], np.uint8)
    stream = zlib.compress(np.column_stack([filters, rows]).tobytes(), 1)
    header = chunk(b"IHDR" + struct.pack(">IIBB3x", *image.size, 8, colour))
    parts = [chunk(b"IDAT" + stream[at : at + 9000]) for at in range(0, len(stream), 9000)]
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(parts) + chunk(b"IEND")


def with_right_checksums(start, whole):
    data, at = bytearray(start + whole[len(start) :]), 8
    while at < len(data):
        data[at : at + 8] = whole[at : at + 8]
        end = at + 8 + int.from_bytes(whole[at : at + 4], "big")
        data[end : end + 4] = zlib.crc32(data[at + 4 : end]).to_bytes(4, "big")
        at = end + 4
    return bytes(data)


def test_a_reduced_decode_is_near_and_the_same_with_and_without_the_cache(start):
    data = encode(picture(0, (1600, 1200)), quality=95)

    def load():
        return np.array(opened(data).crop((101, 77, 1300, 1100)).resize((224, 224), 2), float)

    exact, found = load(), []
    for names in (["reduce"], ["reduce", "region"], ["reduce", *EVERY], ["reduce", *EVERY]):
        start(*names, checks=True) if len(found) < 3 else None
        with loading():
            found.append(load())
    assert all(np.array_equal(found[0], other) for other in found)
    psnr = 10 * np.log10(255**2 / np.mean((found[0] - exact) ** 2))
    assert 40 < psnr < 70
    assert count("reduce", "measured", f"{psnr:.1f}") == 4
    assert count("cache", why="hit") == 1
