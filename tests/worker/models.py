"""A user's own models, and a decoder that is slow on any machine."""

import io
import time

import numpy as np
from PIL import Image


def tiny(num_classes):
    from torch import nn, set_num_threads

    set_num_threads(1)  # on a busy machine, two threads take 0.1 s a step, waiting for each other
    return nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, num_classes))


def enlarging(scale):
    from torch import nn, set_num_threads

    set_num_threads(1)
    return nn.Sequential(nn.Conv2d(3, 3, 1), nn.Upsample(scale_factor=scale))


def shapeless():
    from torch import nn

    return nn.Conv2d(3, 3, 1)


def no_model():
    return "resnet18"


def diverging():
    model = tiny(2)
    model[-1].weight.data.fill_(float("inf"))
    return model


def slow(data):
    time.sleep(0.05)
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


SPINS = []


def spin():
    """Queue some 50 ms of work for the GPU, between two of its own clock readings."""
    import torch

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    torch.cuda._sleep(10**8)
    end.record()
    SPINS.append((start, end))


def spinning():
    model = tiny(1000)
    model.register_forward_hook(lambda *_: spin())
    return model
