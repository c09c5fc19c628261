"""Which rewrites suit a script's Dataset, as seen from what its real samples pass through."""

import contextlib
import ctypes
import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from typing import Any

from PIL import Image

from imread_benchmark.decoders.libturbojpeg import has_regions
from imread_benchmark.formats.jpeg_markers import JPEG_START
from imread_benchmark.pipeline.fix.catalogue import CHANGES, functions_of
from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.compose import in_torchvision, short_digest
from imread_benchmark.pipeline.fix.diversions import call_diverted
from imread_benchmark.pipeline.fix.loader import FastDataset
from imread_benchmark.script.fidelity import IDENTICAL, difference, seeded_sample
from imread_benchmark.script.trials import Endless

_COMPARED_SAMPLES, _TRIED_SAMPLES, _REPEATED_SAMPLES = 256, 20, 4
_KEPT_IMAGES = 48
_USED_SHARE = 0.1
"""A change that fewer of the samples meet is not worth a search."""


class ComposeCalls:
    """Each call of a Compose on one image, as a Dataset that makes that call again."""

    def __init__(self, *, keeps_images: bool) -> None:
        self.calls, self._keeps_images = list[tuple[Any, Any]](), keeps_images

    def watch(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return call_diverted(
            dict.fromkeys(in_torchvision("Compose"), self._note), function, *arguments
        )

    def _note(self, compose: Any, *given: Any, **named: Any) -> Any:
        if not named and len(given) == 1 and isinstance(given[0], Image.Image):
            self.calls.append((compose, given[0].copy() if self._keeps_images else None))
        return NotImplemented

    def __getitem__(self, index: int) -> Any:
        compose, image = self.calls[index]
        return compose(image.copy())


class Rewrites:
    """`keys` are of real samples; a stream has None for each.

    Where one seed gives a sample again, whole samples are compared. Otherwise only each Compose's
    work on the real images can be, and so nothing before it is changed.
    """

    def __init__(self, dataset: Any, keys: list[Any]) -> None:
        self._dataset, self._keys = dataset, keys
        self.is_whole = keys[0] is not None and self._repeats()
        seen = ComposeCalls(keeps_images=not self.is_whole)
        if not self.is_whole:
            samples = iter(Endless(dataset)) if keys[0] is None else (dataset[k] for k in keys)
            seen.watch(list, itertools.islice(samples, min(len(keys), _KEPT_IMAGES)))
            self._dataset, self._keys = seen, list(range(len(seen.calls)))
            seen = ComposeCalls(keeps_images=False)
        count = min(_COMPARED_SAMPLES, 4 * len(self._keys))
        self._keys = list(itertools.islice(itertools.cycle(self._keys), count))
        self._theirs = seen.watch(self._seeded, self._dataset, self._keys)
        self.composes = {short_digest(c): c for c in dict.fromkeys(c for c, _ in seen.calls)}

    def changes(self, names: Iterable[str], **others: Any) -> Changes:
        return Changes(**functions_of(names) | others, composes=set(self.composes))

    def compare(self, names: Iterable[str]) -> dict[str, Any] | None:
        if not (changes := self.changes(names)).touches_samples:
            return IDENTICAL
        faster = FastDataset(self._dataset, changes)
        found = difference(self._theirs, faster, self._keys, self.composes.values())
        return found and found | {"count": len(self._keys)}

    def suitable(self) -> list[str]:
        """Those that do some of the work, when they are all tried."""
        if not self.composes:
            return []
        names, uses, keys = self._available(), Counter[str](), self._keys[:_TRIED_SAMPLES]

        def counted(name: str, function: Any, *arguments: Any, **options: Any) -> Any:
            result = function(*arguments, **options)
            uses[name] += result is not NotImplemented and not (name == "reduce" and result == 1)
            return partial(counted, name, result) if callable(result) else result

        # A reduced decode takes the place of two others, so it is tried apart.
        for group in ([name for name in names if name != "reduce"], {"reduce"} & set(names)):
            fields = zip(group, functions_of(group).items(), strict=True)
            spies = {field: partial(counted, name, function) for name, (field, function) in fields}
            if spies:
                self._seeded(FastDataset(self._dataset, self.changes((), **spies)), keys)
        return [name for name in CHANGES if uses[name] > _USED_SHARE * len(keys)]

    @property
    def crops_before_decoding(self) -> bool:
        """Whether a JPEG is still undecoded when a random crop of it is drawn."""
        parts: list[bool] = []

        def region(data: bytes, size: tuple[int, int], box: tuple[int, ...], _: int) -> None:
            parts.append(data.startswith(JPEG_START) and box != (0, 0, *size))
            raise ValueError("so that Pillow decodes it")

        if self.is_whole and self.composes:
            faster = FastDataset(self._dataset, self.changes((), region=region))
            self._seeded(faster, self._keys[:_REPEATED_SAMPLES])
        return any(parts)

    def _available(self) -> list[str]:
        names = ["resize", "fuse", *(["jitter", "affine"] if find_spec("cv2") else [])]
        if self.is_whole:
            names += (
                ["region"] if has_regions() else ["simplejpeg"] if find_spec("simplejpeg") else []
            )
            names.append("reduce")
        return names

    def _repeats(self) -> bool:
        keys = self._keys[:_REPEATED_SAMPLES]
        with contextlib.suppress(TypeError, ValueError):  # a sample that NumPy cannot compare
            return (
                difference(self._seeded(self._dataset, keys), self._dataset, keys, ()) == IDENTICAL
            )
        return False

    @staticmethod
    def _seeded(dataset: Any, keys: list[Any]) -> list[Any]:
        return [seeded_sample(dataset, key, seed) for seed, key in enumerate(keys)]


def loader_changes() -> list[str]:
    """Those that suit any Dataset."""
    has_glibc = hasattr(ctypes.CDLL(None), "gnu_get_libc_version")
    return ["allocator", "buffers"] if has_glibc else ["buffers"]
