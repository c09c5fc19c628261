"""A DataLoader that shares no code with the harness: `loader.py DECODER WORKERS BATCH FOLDER`.

It runs an epoch of 1,024 crops for each line on stdin, and prints the images and the seconds.
"""

import io
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

if sys.argv[1] == "pillow":
    from PIL import Image

    def decode(data):
        return np.array(Image.open(io.BytesIO(data)).convert("RGB"))
else:
    from simplejpeg import decode_jpeg as decode


class Crops(Dataset):
    def __init__(self, folder):
        self.blobs = [path.read_bytes() for path in sorted(Path(folder).glob("*.jpg"))]

    def __len__(self):
        return 1024

    def __getitem__(self, index):
        image = decode(self.blobs[index % len(self.blobs)])
        top, left = (max(0, (side - 224) // 2) for side in image.shape[:2])
        crop = image[top : top + 224, left : left + 224]
        if crop.shape[:2] != (224, 224):
            crop = np.pad(crop, [(0, 224 - crop.shape[0]), (0, 224 - crop.shape[1]), (0, 0)])
        return torch.from_numpy(crop.copy())


if __name__ == "__main__":
    workers, batch_size = map(int, sys.argv[2:4])
    loader = DataLoader(
        Crops(sys.argv[4]),
        batch_size,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
    )
    for _ in sys.stdin:
        began = time.perf_counter()
        images = sum(len(batch) for batch in loader)
        print(images, time.perf_counter() - began, flush=True)
