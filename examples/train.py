"""A small training script to try `profile` and `apply` on. With no folder, it makes up images."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def make_images(folder, count=960):
    """JPEGs of a web photograph's size, cut from one picture of coarse and fine noise."""
    layers = (torch.rand(1, 3, side, side) for side in (4, 16, 64, 256, 512))
    picture = sum(nn.functional.interpolate(x, 1024, mode="bilinear") for x in layers) / 5
    picture = transforms.functional.to_pil_image(picture[0])
    for number, (left, top) in enumerate(torch.randint(524, (count, 2)).tolist()):
        path = Path(folder, f"class-{number % 4}", f"{number}.jpg")
        path.parent.mkdir(exist_ok=True)
        picture.crop((left, top, left + 500, top + 375)).save(path, quality=95)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="a folder with a subfolder for each class")
    parser.add_argument("-j", "--workers", type=int, default=2)
    parser.add_argument("-b", "--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    torch.manual_seed(0)  # so the losses show that `apply` changes no batch
    with TemporaryDirectory() as scratch:
        train(options.data or make_images(scratch), options)


def train(folder, options):
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(224),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    images = datasets.ImageFolder(folder, transform)
    loader = DataLoader(images, options.batch_size, shuffle=True, num_workers=options.workers)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 16, stride=16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 14 * 14, len(images.classes)),
    )
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(options.epochs):
        start = time.perf_counter()
        for inputs, labels in loader:
            loss = nn.functional.cross_entropy(model(inputs), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch}: loss {loss.item():.6f}, {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
