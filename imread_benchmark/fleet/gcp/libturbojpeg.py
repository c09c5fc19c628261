"""Fetch libturbojpeg 3, which PyTurboJPEG needs and Ubuntu 24.04 lacks: conda-forge's, pinned."""

import io
import platform
import tarfile
import time
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path

import zstandard

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.ids import hash_bytes

CHANNEL = "https://conda.anaconda.org/conda-forge"
PACKAGES = {
    "x86_64": (
        "linux-64/libjpeg-turbo-3.2.0-hb03c661_1.conda",
        "bba8538e6538ed58a8479b332337b96986561f975d06cfa2039a016c2d246ee4",
    ),
    "aarch64": (
        "linux-aarch64/libjpeg-turbo-3.2.0-he30d5cf_1.conda",
        "c5626ea672be2e59784f9be20dc8ceb7961b8ab0053651ded2dffec64e4b8245",
    ),
}
_TRIES = 5


def fetch_libturbojpeg(directory: Path) -> Path:
    name, sha256 = PACKAGES[platform.machine()]
    if hash_bytes(data := _download(url := f"{CHANNEL}/{name}")) != sha256:
        raise BenchmarkError(f"{url}: not the file that is pinned", "find out who changed it")
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        [inner] = [file for file in package.namelist() if file.startswith("pkg-")]
        stream = zstandard.ZstdDecompressor().stream_reader(package.open(inner))
        with tarfile.open(fileobj=io.BytesIO(stream.read())) as archive:
            library = archive.extractfile("lib/libturbojpeg.so.0")
            assert library
            write_atomic(path := directory / "libturbojpeg.so.0", library.read())
    return path


def _download(url: str) -> bytes:
    for attempt in range(_TRIES):
        time.sleep(2**attempt - 1)
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                return bytes(response.read())
        except (OSError, HTTPException) as error:
            cause = error
    raise BenchmarkError(f"{url}: {cause}", "check the VM's network, and launch again")
