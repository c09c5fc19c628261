"""Train a ResNet with ImageNet's recipe, with nothing of ours: `gpu.py FOLDER WORKERS`.

The last line printed is JSON. Its wait is the share of an epoch beyond what the same steps take on
one batch that is loaded already.
"""

import argparse
import hashlib
import itertools
import json
import time

import torch
from pipelines import imagenet
from torch.utils.data import DataLoader
from torchvision import models

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("workers", type=int)
parser.add_argument("--device", default="cuda")
parser.add_argument("--batch-size", type=int, default=128)
options = parser.parse_args()
device, is_gpu = options.device, options.device != "cpu"

torch.manual_seed(0)
settings = {"num_workers": options.workers, "persistent_workers": True, "pin_memory": is_gpu}
loader = DataLoader(imagenet(options.folder), options.batch_size, True, drop_last=True, **settings)
model = models.resnet18().to(device, memory_format=torch.channels_last)
optimiser, sums = torch.optim.SGD(model.parameters(), 0.01), []


def train(batches):
    began = time.perf_counter()
    for batch in batches:
        images, labels = (part.to(device, non_blocking=True) for part in batch)
        sums.append(images.view(torch.int32).sum((1, 3)).sum(0))  # of its bits, so it is exact
        with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=is_gpu):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    loss.item()
    return time.perf_counter() - began, batch


ready = [torch.zeros(options.batch_size, 3, 224, 224), torch.zeros(options.batch_size).long()]
ready = [part.pin_memory() if is_gpu else part for part in ready]
train([ready] * 3)
fed = train(itertools.repeat(ready, len(loader)))[0]
seconds, batches = zip(*(train(loader) for _ in range(3)), strict=True)
assert batches[0][0].is_pinned() == is_gpu
result = {
    "rates": [len(loader) * options.batch_size / one for one in seconds],
    "wait": 1 - 3 * fed / sum(seconds),
    "batches": hashlib.sha256(torch.stack(sums).cpu().numpy()).hexdigest(),
}
print(json.dumps(result))
