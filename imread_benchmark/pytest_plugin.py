"""The fixture `imread`. Pytest loads this in every project, so it imports nothing else of ours.

Each assertion runs the program in a process of its own, apart from pytest's threads and signals.
"""

import json
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

import pytest

__all__ = ["Imread"]

Place = str | os.PathLike[str]
DecoderName = str | Callable[[bytes], object]
_INCONCLUSIVE = 3


class Imread:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def assert_no_regression(
        self,
        images: Place | None = None,
        *,
        baseline_python: Place | None = None,
        candidate_python: Place | None = None,
        decoders: DecoderName | Iterable[DecoderName] = (),
        margin: float | None = None,
        blocks: int | None = None,
        accept_other_pixels: bool = False,
        output: Place | None = None,
        inconclusive: Literal["skip", "fail"] = "skip",
    ) -> dict[str, Any]:
        """Run `gate`, and return its JSON."""
        __tracebackhide__ = True
        if inconclusive not in ("skip", "fail"):
            raise ValueError(f"inconclusive is {inconclusive!r}: give 'skip' or 'fail'")
        names, folder = _decoder_flags(decoders)
        flags = {
            "baseline-python": baseline_python and _program(baseline_python),
            "candidate-python": candidate_python and _program(candidate_python),
            "margin": margin,
            "blocks": blocks,
            "output": _absolute(output or self._scratch / "gate"),
        }
        words = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        if accept_other_pixels:
            words.append("--accept-other-pixels")
        if images is not None:
            words.append(_absolute(images))
        done = _run(["gate", "--json", *names, *words], folder)
        if not done.stdout:
            pytest.fail(_error(done), pytrace=False)
        result: dict[str, Any] = json.loads(done.stdout)
        for warning in result["warnings"]:
            text = f"{warning['message']} {warning['advice']}"
            if warning["kind"] == "same-sides":  # such a test could show nothing
                pytest.fail(text, pytrace=False)
            warnings.warn(text, stacklevel=2)
        if done.returncode:
            summary = Path(result["summary"])
            table = (
                _plain(summary.read_text(encoding="utf-8")) if summary.exists() else _error(done)
            )
            if done.returncode == _INCONCLUSIVE and inconclusive == "skip":
                pytest.skip(table)
            pytest.fail(table, pytrace=False)
        return result

    def assert_valid(self, artifact_root: Place) -> None:
        """Every bundle is valid, and no planned run is missing."""
        __tracebackhide__ = True
        done = _check(["artifacts", "validate", _absolute(artifact_root)])
        found = json.loads(done.stdout)
        if found["missing_run_count"] or found["unplanned_bundle_count"]:
            status = _run(["campaign", "status", _absolute(artifact_root)])
            pytest.fail(status.stdout, pytrace=False)

    def assert_published(self, spec: Place, artifact_root: Place, output_dir: Place) -> None:
        """The tables and figures are what the evidence gives today."""
        __tracebackhide__ = True
        root, output = _absolute(artifact_root), _absolute(output_dir)
        places = [f"--artifact-root={root}", f"--output-dir={output}"]
        _check(["publish", _absolute(spec), *places, "--check"])

    def assert_meets_contract(self, decoder: DecoderName, images: Place | None = None) -> None:
        """It passes the probes, and gives Pillow's pixels for every one of the images."""
        __tracebackhide__ = True
        if images is None:
            from imread_benchmark.datasets.demonstration import demonstration_folder

            images = demonstration_folder()
        names, folder = _decoder_flags(decoder)
        listing = f"--csv={self._scratch / 'dataset-check.csv'}"
        _check(["dataset", "check", _absolute(images), *names, listing], folder)


@pytest.fixture
def imread(tmp_path: Path) -> Imread:
    """Assertions of imread-benchmark: no regression, valid evidence, a decoder's contract."""
    return Imread(tmp_path)


def _decoder_flags(given: DecoderName | Iterable[DecoderName]) -> tuple[list[str], Path | None]:
    """With the folder from which a function's module can be imported."""
    flags, folder = [], None
    for decoder in [given] if isinstance(given, str) or callable(given) else given:
        if isinstance(decoder, str):
            flags.append(f"--decoder={decoder}")
            continue
        name = getattr(decoder, "__qualname__", "")
        if getattr(sys.modules.get(getattr(decoder, "__module__", "")), name, None) is not decoder:
            raise ValueError(f"{decoder!r} is not found under its own name: give 'module:function'")
        flags.append(f"--decoder={decoder.__module__}:{name}")
        if file := getattr(sys.modules[decoder.__module__], "__file__", None):
            depth = decoder.__module__.count(".") + file.endswith("__init__.py")
            # A site-packages is another Python's business: nothing there may be lent to one.
            if (root := Path(file).parents[depth]).name not in ("site-packages", "dist-packages"):
                if folder not in (None, root):
                    raise ValueError(f"the functions lie in {folder} and in {root}: install one")
                folder = root
    return flags, folder


def _absolute(place: Place) -> str:
    return os.path.abspath(os.path.expanduser(place))


def _program(place: Place) -> str:
    return _absolute(place) if os.sep in str(place) or os.path.exists(place) else str(place)


def _run(words: list[str], folder: Path | None = None) -> "subprocess.CompletedProcess[str]":
    command = [sys.executable, "-P", "-m", "imread_benchmark.cli", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def _check(words: list[str], folder: Path | None = None) -> "subprocess.CompletedProcess[str]":
    __tracebackhide__ = True
    if (done := _run(words, folder)).returncode:
        pytest.fail(_error(done), pytrace=False)
    return done


def _plain(markdown: str) -> str:
    from html import unescape

    return unescape(re.sub(r"\\(.)", r"\1", markdown))


def _error(done: "subprocess.CompletedProcess[str]") -> str:
    """Without the progress before it."""
    start = done.stderr.lower().find("error: ")
    return done.stderr[start:] if start >= 0 else done.stdout or done.stderr
