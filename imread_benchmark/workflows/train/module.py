"""Write a measured pipeline as a Python module that needs nothing of ours."""

from collections.abc import Collection

from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.plans.plan import Configuration
from imread_benchmark.protocols.storage_supply import StorageSettings
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows import snippets
from imread_benchmark.workflows.export import standalone

MARK = '"""Written by imread-benchmark train compare'

_LOAD = """\
from imread_benchmark.layouts.exported import read_image

def load_image(path):  # RGB, uint8, (H, W, 3)
    return read_image(path, {decode})[0]
"""
# Web datasets have a few other files that are named as JPEGs.
_AMONG_JPEGS = """\
import io
from PIL import Image, PngImagePlugin

def read_rgb(data, decode):
    if data.startswith(b"\\xff\\xd8"):
        return decode(data)
    PngImagePlugin.MAX_TEXT_CHUNK = 2**26  # or a large colour profile is taken for an attack
    image = Image.open(io.BytesIO(data))
    if image.format == "TIFF" or image.mode == "F" or getattr(image, "n_frames", 1) > 1:
        raise ValueError("this module was written for JPEGs: run `train compare` on these files")
    return {with_pillow}(data)
"""
_IMAGES = """\
from imread_benchmark.layouts.exported import LabelledImages

def Images(root):
    return LabelledImages(root, load_sample)
"""
_THEIR_SAMPLE = """\
from PIL import Image
from torchvision import transforms

transform = transforms.Compose([{steps}, transforms.PILToTensor()])

def load_sample(path):
    try:  # as ImageFolder does, but for what that would turn white, or cut to one frame
        with Image.open(path) as image:
            is_still = image.format == "MPO" or not getattr(image, "is_animated", False)
            if is_still and image.format != "TIFF" and image.mode[0] not in "IF":
                return transform(image.convert("RGB"))
    except Exception:  # load_image reads it, or names the file and the cause
        pass
    return transform(Image.fromarray(load_image(path)))
"""
_PATCH = """\
from imread_benchmark.layouts.exported import patch, patch_origin

def load_sample(path):
    pixels = load_image(path)
    return patch(pixels, *patch_origin(path, pixels, {crop}), {crop})
"""
_RESIZE_AND_PATCH = """\
from imread_benchmark.layouts.exported import patch, patch_origin
from imread_benchmark.layouts.pipeline import resize, with_shorter_side

def load_sample(path):
    pixels = load_image(path)
    pixels = resize(pixels, *with_shorter_side(*pixels.shape[:2], {resize}))
    return patch(pixels, *patch_origin(path, pixels, {crop}), {crop})
"""
_RESIZED = """\
import torch
from imread_benchmark.layouts.pipeline import random_region, resize

def load_sample(path):
    pixels = load_image(path)
    pixels = resize(pixels[random_region(*pixels.shape[:2])], {crop}, {crop})
    return torch.from_numpy(pixels).permute(2, 0, 1)
"""
_PAIRS = """\
from imread_benchmark.layouts.exported import PairedImages

def Images(root, lr_root):
    return PairedImages(root, lr_root, {decode}, {lr_name!r}, crop={crop}, scale={scale})
"""
_KEEP_MEMORY = """\
from imread_benchmark.layouts.pipeline import keep_freed_memory

keep_freed_memory()
"""
_THREADS = """\
from torch.utils.data import BatchSampler, RandomSampler, default_collate
from imread_benchmark.layouts.pipeline import {names}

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
    config: Configuration,
    recipe: str | None,
    reference_recipe: str,
    lr_name: str | None,
    formats: Collection[str] | None = None,
) -> str:
    """`formats` are the dataset's. Without them, the module reads all."""
    own = StorageSettings.model_validate(config.settings)
    if own.reduced_decode:
        recipe = load_adapter(config.decoder).decoder.reduced_recipe or ""
        recipe = recipe.replace("(data, least)", f"(data, least={own.needed_side})")
    decoding, decode = snippets.decode_parts(config.decoder, recipe, reference_recipe)
    parts = [_loader(own), _dataset(own, decode, lr_name), _LOAD.format(decode=decode), *decoding]
    if own.allocator:
        parts.append(_KEEP_MEMORY)
    with_pillow = "decode_with_pillow" if decoding[1:] else "decode"
    is_all_jpeg = formats is not None and set(formats) == {"jpeg"}
    replacing = {"read_rgb": _AMONG_JPEGS.format(with_pillow=with_pillow)} if is_all_jpeg else {}
    gives = '(HR, LR) gives {"hr": images, "lr": images}'
    gives = gives if own.scale else "(FOLDER) gives (images, labels)"
    return (
        f"{MARK}, which replaces it: copy it before you change it.\n\n{pipeline_name(config)}\n\n"
        f"make_loader{gives}.\nImages are uint8 (N, 3, H, W): divide them by 255 on the device.\n"
        "torch.manual_seed and random.seed together fix the batches.\n"
        f'"""\n\n{standalone("".join(parts), formats, replacing)}'
    )


def _their_steps(own: StorageSettings) -> str:
    crop = "RandomResizedCrop" if own.crop_mode == "resized" else "RandomCrop"
    return (
        f"transforms.Resize({own.resize}), " * bool(own.resize) + f"transforms.{crop}({own.crop})"
    )


def _dataset(own: StorageSettings, decode: str, lr_name: str | None) -> str:
    if own.scale:
        return _PAIRS.format(decode=decode, lr_name=lr_name or "{}", crop=own.crop, scale=own.scale)
    if own.image_folder:
        return _IMAGES + _THEIR_SAMPLE.format(steps=_their_steps(own))
    sample = _RESIZED if own.crop_mode == "resized" else _RESIZE_AND_PATCH if own.resize else _PATCH
    return _IMAGES + sample.format(crop=own.crop, resize=own.resize)


def _loader(own: StorageSettings) -> str:
    common = {"roots": "root, lr_root" if own.scale else "root", "batch_size": own.batch_size}
    if own.loader:
        pins = "lambda samples: pinned(default_collate(samples))"
        collate = pins if own.pin_memory else "default_collate"
        names = "ThreadLoader, pinned" if own.pin_memory else "ThreadLoader"
        return _THREADS.format(
            **common, names=names, collate=collate, workers=own.workers, ahead=own.prefetch_factor
        )
    more = {
        "persistent_workers": own.persistent_workers,
        "multiprocessing_context": own.multiprocessing_start_method,
        "pin_memory": own.pin_memory,
    }
    settings = [f"shuffle=True, num_workers={own.workers}"]
    settings += [f"{key}={value!r}" for key, value in more.items() if value]
    return _PROCESSES.format(**common, settings=", ".join(settings))
