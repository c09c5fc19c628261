"""A small training script to try `profile` on: `python examples/train.py FOLDER_OF_CLASSES`."""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder with a subfolder of images for each class")
    parser.add_argument("-j", "--workers", type=int, default=2)
    parser.add_argument("-b", "--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(224),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    images = datasets.ImageFolder(options.data, transform)
    loader = DataLoader(images, options.batch_size, shuffle=True, num_workers=options.workers)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 16, stride=16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 14 * 14, len(images.classes)),
    )
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(options.epochs):
        for inputs, labels in loader:
            loss = nn.functional.cross_entropy(model(inputs), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
