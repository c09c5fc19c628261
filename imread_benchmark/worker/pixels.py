"""Tell honest differences between codecs from wrong pixels."""

import numpy as np

from imread_benchmark.decoders.contract import Pixels
from imread_benchmark.worker.items import form_violation

# On real photographs, IDCT and upsampling variants move a block's mean by up to 4. Swapped
# channels, mirroring and inversion move it by 30 or more.
MEAN_TOLERANCE = 3
BLOCK_TOLERANCE = 8
BLOCK = 16


def difference(pixels: Pixels, reference: Pixels, name: str = "Pillow") -> str | None:
    """How `pixels` departs from the reference, or None if it is the same picture."""
    if violation := form_violation(pixels):
        return violation
    height, width, _ = reference.shape
    if pixels.shape != reference.shape:
        return f"returned {pixels.shape[1]}x{pixels.shape[0]} pixels, not {width}x{height}"
    starts = np.arange(0, width, BLOCK)
    widths = np.diff(starts, append=width)[:, None]
    total, worst = 0, 0.0
    for top in range(0, height, BLOCK):  # in strips: a whole image of differences may not fit
        found, expected = pixels[top : top + BLOCK], reference[top : top + BLOCK]
        if not np.array_equal(found, expected):
            strip = found.astype(np.int16) - expected
            total += int(np.abs(strip).sum())
            # A sliver at the edge counts as a whole block: a few pixels may honestly differ much.
            area = np.maximum(widths * len(strip), min(BLOCK, height) * min(BLOCK, width))
            blocks = np.add.reduceat(strip.sum(axis=0), starts) / area
            worst = max(worst, float(np.abs(blocks).max()))
    mean = total / reference.size
    if mean > MEAN_TOLERANCE or worst > BLOCK_TOLERANCE:
        return f"differs from {name} by {mean:.1f} on average, and by {worst:.0f} in a block"
    return None
