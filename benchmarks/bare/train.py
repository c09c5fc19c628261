"""A bare training script: `train.py MODULE_FOLDER IMAGES STEP`, where STEP is a model or ms.

It prints the rate of an epoch after its first steps, and that of the same steps on one batch.
"""

import itertools
import sys
import time

import torch
import torchvision

sys.path.insert(0, sys.argv[1])
from pipeline import make_loader

WARM_UP = 4


def rate(batches):
    count = 0
    for number, (images, labels) in enumerate(batches, start=1):
        step(images, labels)
        count += len(images)
        if number == WARM_UP:
            began, count = time.perf_counter(), 0
    return count / (time.perf_counter() - began)


if sys.argv[3][0].isdigit():

    def step(_images, _labels):
        time.sleep(float(sys.argv[3]) / 1000)

else:
    model = torchvision.models.get_model(sys.argv[3])
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step(images, labels):
        loss = torch.nn.functional.cross_entropy(model(images / 255), labels, label_smoothing=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


loader = make_loader(sys.argv[2])
print(rate(loader), rate(itertools.repeat(next(iter(loader)), 3 * WARM_UP)))
