"""The usual script for a smaller copy: `resize.py FOLDER OUTPUT SHORTER_SIDE FILTER`."""

import os
import sys
from multiprocessing import Pool
from pathlib import Path

from PIL import Image


def shrink(path):
    image = Image.open(path).convert("RGB")
    ratio = min(1, int(sys.argv[3]) / min(image.size))
    size = (round(image.width * ratio), round(image.height * ratio))
    smaller = image.resize(size, Image.Resampling[sys.argv[4]])
    smaller.save(Path(sys.argv[2], path.name), quality=90, subsampling="4:4:4")


if __name__ == "__main__":
    os.mkdir(sys.argv[2])
    with Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(shrink, sorted(Path(sys.argv[1]).iterdir()), chunksize=1)
