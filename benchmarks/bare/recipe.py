"""A usual recipe with no model: `recipe.py floats|uint8|timm FOLDER BATCH`. It prints its rate."""

import sys
import time

from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets, transforms

recipe, root, batch_size = sys.argv[1:]
if recipe == "timm":
    from timm.data import create_transform

    transform = create_transform(224, is_training=True, use_prefetcher=True)
else:
    normalize = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    end = [transforms.PILToTensor()] if recipe == "uint8" else [transforms.ToTensor(), normalize]
    transform = transforms.Compose(
        [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), *end]
    )
images = datasets.ImageFolder(root, transform)
loader = DataLoader(
    images, int(batch_size), sampler=RandomSampler(images, num_samples=10**5), num_workers=2
)
for step, _ in enumerate(loader):
    if step == 1:
        began = time.perf_counter()
    elif step % 2 and step > 20 and time.perf_counter() - began > 3:
        break
print((step - 1) * int(batch_size) / (time.perf_counter() - began))
