"""Epochs with no model: `supply.py IMAGES WORKERS` of ImageFolder, `supply.py IMAGES FOLDER` of
the module there. It runs one for each line of its input, and prints the rate.
"""

import sys
import time

from torch.utils.data import DataLoader
from torchvision import datasets, transforms

if sys.argv[2].isdigit():
    steps = [transforms.Resize(256), transforms.RandomCrop(224), transforms.PILToTensor()]
    dataset, workers = (
        datasets.ImageFolder(sys.argv[1], transforms.Compose(steps)),
        int(sys.argv[2]),
    )
    loader = DataLoader(dataset, 8, True, num_workers=workers, persistent_workers=bool(workers))
else:
    sys.path.insert(0, sys.argv[2])
    from pipeline import make_loader

    loader = make_loader(sys.argv[1], 8)

for _ in sys.stdin:
    began = time.perf_counter()
    count = sum(len(images) for images, _ in loader)
    print(count / (time.perf_counter() - began), flush=True)
