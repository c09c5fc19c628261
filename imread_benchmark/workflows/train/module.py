"""Write a measured pipeline as a short Python module that needs nothing of ours."""

import ast
import re
import textwrap

from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.environments.interpreter import PACKAGE_DIRECTORY
from imread_benchmark.layouts.listing import IMAGE_SUFFIXES
from imread_benchmark.plans.plan import Configuration
from imread_benchmark.protocols.storage_supply import StorageSettings
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows import snippets

MARK = '"""Written by imread-benchmark train compare'

_BETWEEN = "\n\n\n"
_FIND = f"""\
import os

def find_images(root):
    suffixes = tuple("{" ".join(IMAGE_SUFFIXES)}".split())
    found, inside = [], {{}}
    for folder, folders, names in os.walk(os.path.normpath(root), followlinks=True):
        real, above = os.path.realpath(folder), inside.get(os.path.dirname(folder), ())
        if real in above:  # a loop of links
            folders.clear()
            continue
        inside[folder] = (*above, real)
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        names = [name for name in names if name[0] != "." and name.lower().endswith(suffixes)]
        found += [os.path.relpath(os.path.join(folder, name), root) for name in names]
    return sorted(found)
"""
_IMAGES = """\
import torch

class Images(torch.utils.data.Dataset):
    \"""Labelled by top folder, as ImageFolder does.\"""

    def __init__(self, root):
        self.root, self.names = root, find_images(root)
        folders = [os.path.dirname(name).partition(os.sep)[0] for name in self.names]
        self.classes = sorted(set(folders))
        numbers = {{name: number for number, name in enumerate(self.classes)}}
        self.labels = [numbers[name] for name in folders]

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
{sample}
"""
_THEIRS = """\
from torchvision import transforms
from torchvision.datasets.folder import pil_loader

transform = transforms.Compose(
    [{steps}, transforms.PILToTensor()]
)
"""
_THEIR_SAMPLE = """\
image = pil_loader(os.path.join(self.root, self.names[index]))
return transform(image), self.labels[index]"""
_SAMPLE = """\
pixels = load_image(os.path.join(self.root, self.names[index]))
{cut}
return torch.from_numpy(pixels).permute(2, 0, 1), self.labels[index]"""
_RESIZE = "pixels = resize(pixels, *with_shorter_side(*pixels.shape[:2], {resize}))\n"
_PATCH = """\
top, left = (int(random.random() * (side - {crop} + 1)) for side in pixels.shape[:2])
pixels = pixels[top : top + {crop}, left : left + {crop}].copy()"""
_FITS = """\
if min(pixels.shape[:2]) < {crop}:
    raise ValueError(f"{{self.names[index]}} is smaller than the crop")
"""
_RESIZED = "pixels = resize(pixels[random_region(*pixels.shape[:2])], {crop}, {crop})"
_PAIRS = """\
import random
import torch

class Images(torch.utils.data.Dataset):
    def __init__(self, root, lr_root):
        lr = {{os.path.splitext(name)[0]: name for name in find_images(lr_root)}}
        self.pairs = []
        for name in find_images(root):
            folder, stem = os.path.split(os.path.splitext(name)[0])
            if partner := lr.get(os.path.join(folder, {lr_name!r}.replace("{{}}", stem))):
                self.pairs.append((os.path.join(root, name), os.path.join(lr_root, partner)))

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        hr, lr = map(load_image, self.pairs[index])
        if hr.shape[:2] != ({scale} * len(lr), {scale} * lr.shape[1]) or min(lr.shape[:2]) < {side}:
            raise ValueError(f"{{self.pairs[index]}}: not at x{scale}, or smaller than the crop")
        top, left = (int(random.random() * (side - {side} + 1)) for side in lr.shape[:2])
        lr = lr[top : top + {side}, left : left + {side}].copy()
        top, left = {scale} * top, {scale} * left
        hr = hr[top : top + {crop}, left : left + {crop}].copy()
        hr, lr = (torch.from_numpy(each).permute(2, 0, 1) for each in (hr, lr))
        return {{"hr": hr, "lr": lr}}
"""
_THREADS = """\
from torch.utils.data import BatchSampler, RandomSampler, default_collate

def make_loader({roots}, batch_size={batch_size}):
    dataset = Images({roots})
    batches = BatchSampler(RandomSampler(dataset), batch_size, drop_last=False)
    return ThreadLoader(dataset, batches, {collate}, workers={workers}, ahead={ahead})
"""
_PROCESSES = """\
from torch.utils.data import DataLoader

def make_loader({roots}, batch_size={batch_size}):
    settings = dict({settings})
    return DataLoader(Images({roots}), batch_size, **settings)
"""


def module_text(
    config: Configuration, recipe: str | None, reference_recipe: str, lr_name: str | None
) -> str:
    own = StorageSettings.model_validate(config.settings)
    if own.reduced_decode:
        recipe = load_adapter(config.decoder).decoder.reduced_recipe or ""
        recipe = recipe.replace("(data, least)", f"(data, least={own.needed_side})")
    parts = [_FIND, _dataset(own, lr_name), _loader(own)]
    parts += ["keep_freed_memory()\n"] * bool(own.allocator)
    parts[:0] = _shared("".join(parts))
    if own.image_folder:
        parts.insert(0, _THEIRS.format(steps=_their_steps(own)))
    else:
        parts[:0] = snippets.load_image(config.decoder, recipe, reference_recipe)
    gives = '(HR, LR) gives {"hr": images, "lr": images}'
    gives = gives if own.scale else "(FOLDER) gives (images, labels)"
    return (
        f"{MARK}, which replaces it: copy it before you change it.\n\n{pipeline_name(config)}\n\n"
        f"make_loader{gives}.\nImages are uint8 (N, 3, H, W): divide them by 255 on the device.\n"
        f'"""\n\n{snippets.joined(parts, _BETWEEN)}\n'
    )


def _their_steps(own: StorageSettings) -> str:
    crop = "RandomResizedCrop" if own.crop_mode == "resized" else "RandomCrop"
    return (
        f"transforms.Resize({own.resize}), " * bool(own.resize) + f"transforms.{crop}({own.crop})"
    )


def _dataset(own: StorageSettings, lr_name: str | None) -> str:
    if own.scale:
        side = own.crop // own.scale
        return _PAIRS.format(lr_name=lr_name or "{}", crop=own.crop, scale=own.scale, side=side)
    cut = _RESIZED if own.crop_mode == "resized" else (_RESIZE if own.resize else _FITS) + _PATCH
    cut = cut.format(crop=own.crop, resize=own.resize)
    sample = _THEIR_SAMPLE if own.image_folder else _SAMPLE.format(cut=cut)
    imports = "import random\n" * ("random." in sample)
    return imports + _IMAGES.format(sample=textwrap.indent(sample, " " * 8))


def _loader(own: StorageSettings) -> str:
    common = {"roots": "root, lr_root" if own.scale else "root", "batch_size": own.batch_size}
    if own.loader:
        pins = "lambda samples: pinned(default_collate(samples))"
        collate = pins if own.pin_memory else "default_collate"
        return _THREADS.format(
            **common, collate=collate, workers=own.workers, ahead=own.prefetch_factor
        )
    more = {
        "persistent_workers": own.persistent_workers,
        "multiprocessing_context": own.multiprocessing_start_method,
        "pin_memory": own.pin_memory,
    }
    settings = [f"shuffle=True, num_workers={own.workers}"]
    settings += [f"{key}={value!r}" for key, value in more.items() if value]
    return _PROCESSES.format(**common, settings=", ".join(settings))


def _shared(user: str) -> list[str]:
    """The measured code that `user` calls, and its imports. It is read, since it needs torch."""
    source = (PACKAGE_DIRECTORY / "layouts" / "pipeline.py").read_text()
    nodes = ast.parse(source).body
    parts = [
        f"{ast.get_source_segment(source, node)}\n"
        for node in nodes
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and f"{node.name}(" in user
    ]
    words = set(re.findall(r"\w+", "".join(parts)))
    return parts + [
        f"{ast.unparse(node)}\n"
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        if words & {name.asname or name.name for name in node.names}
    ]
