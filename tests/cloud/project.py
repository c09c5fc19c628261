"""A clone of this project with a tiny lock, whose wheels the test's own server gives.

One wheel lends the packages that the tests run on, and another calls the uv that they have.
"""

import hashlib
import io
import shutil
import sysconfig
import zipfile

from tests.lab import PROJECT

PYPROJECT = """\
[project]
name = "imread-benchmark"
version = "0.1.0"
requires-python = ">=3.11"
optional-dependencies = {mainstream = [], tensorflow = ["tensorflow"], gcp = ["lent"]}
entry-points."imread_benchmark.decoders".pillow = "imread_benchmark.decoders.pillow:DECODER"
entry-points."imread_benchmark.decoders".simplejpeg = "imread_benchmark.decoders.simplejpeg:DECODER"

[dependency-groups]
vm = ["lent"]

[build-system]
requires = ["uv_build"]
build-backend = "uv_build"

[tool.uv]
conflicts = [[{extra = "mainstream"}, {extra = "tensorflow"}]]

[tool.uv.build-backend]
module-root = ""
"""
LOCK = """\
version = 1
requires-python = ">=3.11"

[[package]]
name = "imread-benchmark"
version = "0.1.0"
source = { editable = "." }
optional-dependencies.mainstream = []
optional-dependencies.tensorflow = [{ name = "tensorflow" }]
optional-dependencies.gcp = [{ name = "lent" }]
dev-dependencies = { vm = [{ name = "lent" }] }
"""


def write_clone(lab, cloud, source="imread_benchmark"):
    clone = lab.path / "clone"
    for folder in (source, "gcp"):
        shutil.copytree(
            PROJECT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    uv = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
    lent = {"lent.pth": sysconfig.get_path("purelib"), "numpy/.keep": "", "PIL/.keep": ""}
    launcher = {"uv-1.data/scripts/uv": f'#!/bin/sh\nexec "{uv}" "$@"\n'}
    linux = ("manylinux2014_x86_64", "manylinux2014_aarch64")
    wheels = {"lent": (lent, ["any"]), "tensorflow": ({}, ["any"]), "uv": (launcher, linux)}
    (clone / "pyproject.toml").write_text(PYPROJECT)
    locked = [locked_wheel(cloud, name, *wheel) for name, wheel in wheels.items()]
    (clone / "uv.lock").write_text("\n".join([LOCK, *locked]))
    lab.commit(clone)
    return clone


def locked_wheel(cloud, name, files, platforms):
    """Serve a wheel of those files, and return its table of the lock."""
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    files = files | {f"{name}-1.dist-info/{key}": text for key, text in about.items()}
    files[f"{name}-1.dist-info/RECORD"] = "".join(f"{path},,\n" for path in files)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    paths = [f"/wheels/{name}-1-py3-none-{platform}.whl" for platform in platforms]
    cloud.files |= dict.fromkeys(paths, stream.getvalue())
    digest = hashlib.sha256(stream.getvalue()).hexdigest()
    listed = ", ".join(
        f'{{ url = "{cloud.url}{path}", hash = "sha256:{digest}" }}' for path in paths
    )
    source = f'source = {{ registry = "{cloud.url}/simple" }}'
    return f'[[package]]\nname = "{name}"\nversion = "1"\n{source}\nwheels = [{listed}]\n'
