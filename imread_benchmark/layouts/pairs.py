"""Match HR with LR by name, never by position: a missing file must not shift the others."""

from bisect import bisect_left
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from imread_benchmark.layouts.errors import LayoutError

_TRIED = 16


class Pairing(NamedTuple):
    partners: dict[str, str]
    """LR keys by HR key."""
    without_lr: list[str]
    without_hr: list[str]
    template: str


def match_pairs(
    hr: Collection[str],
    lr: Collection[str],
    template: str | None = None,
    scale: int | None = None,
    *,
    one_root: bool = False,
) -> Pairing:
    """`template` makes an LR name of an HR one, as `{}x4` does. Without it, a suffix is found.

    In `one_root`, the keys that are another's partner are LR, and the others HR.
    """
    if template is not None and template.count("{}") != 1:
        raise LayoutError(f"the LR name '{template}' must hold {{}} once", "write, say, {}x4")
    available = set(lr)
    template = template or "{}" + _suffix(hr, available, scale, one_root=one_root)
    named = {key: _lr_key(key, template) for key in hr}
    partners = {key: name for key, name in named.items() if name in available}
    taken = set(partners.values())
    without_lr = [key for key in hr if key not in partners and not (one_root and key in taken)]
    without_hr = [] if one_root else [key for key in lr if key not in taken]
    return Pairing(partners, without_lr, without_hr, template)


def scale_mismatch(hr: tuple[int, ...], lr: tuple[int, ...], scale: int) -> str | None:
    """Each is a height and a width."""
    if hr[:2] == (scale * lr[0], scale * lr[1]):
        return None
    return f"HR is {hr[1]}x{hr[0]} and LR {lr[1]}x{lr[0]}, which is not a scale of exactly {scale}"


def turn_mismatch(hr: int, lr: int) -> str | None:
    """Each is an EXIF orientation. Many tools turn a picture before they shrink it."""
    if hr == lr:
        return None
    return (
        f"HR has the EXIF orientation {hr} and LR {lr}. Both are read as stored, so if LR was "
        "made from the turned picture, they do not match"
    )


def nearest_scale(hr: tuple[int, ...], lr: tuple[int, ...]) -> int:
    return max(1, round(hr[1] / lr[1]))


def _lr_key(key: str, template: str) -> str:
    folder, separator, stem = key.rpartition("/")
    return folder + separator + template.replace("{}", stem)


def _suffix(hr: Collection[str], lr: set[str], scale: int | None, *, one_root: bool) -> str:
    """The one that pairs the most. None begins with a digit, or `1` would pair with `10`."""
    if not one_root and all(key in lr for key in hr):
        return ""
    ordered, candidates = sorted(lr), {""}
    for key in islice(hr, _TRIED):
        longer = ordered[bisect_left(ordered, key) : bisect_left(ordered, key + "\U0010ffff")]
        endings = (name[len(key) :] for name in longer)
        candidates.update(islice((e for e in endings if e and e[0] not in "0123456789/"), _TRIED))
    counts = {suffix: sum(key + suffix in lr for key in hr) for suffix in candidates}
    if one_root:  # every key is its own partner, unless a suffix halves them
        counts = {s: count for s, count in counts.items() if s and 4 * count > len(hr)}
        if scale == 1 or not counts:
            return ""
    most = max(counts.values())
    best = sorted(suffix for suffix, count in counts.items() if count == most)
    fitting = [suffix for suffix in best if f"x{scale}" in suffix.lower()] or best
    if "" in best:
        return ""
    if fitting[1:]:
        message = f"the LR names could be the HR names with {' or '.join(fitting[:4])} after them"
        raise LayoutError(message, f"give the LR name, such as {{}}{fitting[0]}")
    return fitting[0]
