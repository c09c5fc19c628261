"""Read the training data's settings from a super-resolution trainer's options file."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.core.yamlfile import Node, YamlFile
from imread_benchmark.jobs.crop_sample import Roots
from imread_benchmark.layouts.container import BASICSR, TRAINNER
from imread_benchmark.layouts.meta import is_lmdb
from imread_benchmark.plans.protocols.profiles import (
    MAXIMUM_BATCH_SIZE,
    MAXIMUM_CROP,
    MAXIMUM_WORKERS,
)
from imread_benchmark.plans.protocols.storage_supply import MAXIMUM_SCALE
from imread_benchmark.storage.options_syntax import TOML, parse_options, syntax_of
from imread_benchmark.storage.trainers import NEOSR, REAL_ESRGAN, REDUX

HR_KEYS = ("dataroot_HR", "dataroot_B", "dataroot_gt")
LR_KEYS = ("dataroot_LR", "dataroot_A", "dataroot_lq")
_OF_BASICSR = {"gt_size", "num_worker_per_gpu", "batch_size_per_gpu", "io_backend", "type"}
_DEGRADING_TYPES = ("realesrgandataset", "otf")
"""Datasets that make LR as they go, from a window of HR that is larger than the crop."""
_GIVE_IT = "give a trainer's options file for training"


@dataclass
class TrainerFile:
    trainer: str
    hr_key: str
    lr_key: str
    syntax: str
    roots: list[Roots] = field(default_factory=list)
    lr_name: str | None = None
    scale: int | None = None
    crop: int | None = None
    """In HR pixels."""
    window: int | None = None
    """The side that its Dataset cuts or pads to, where that is not the crop."""
    workers: int | None = None
    batch_size: int | None = None
    list_key: str | None = None
    """Set if the trainer is to read a list of the images, in place of their folder."""
    listing: Path | None = None
    has_backend: bool = False
    notes: list[str] = field(default_factory=list)


def read_trainer_file(path: Path, *, roots_are_given: bool) -> TrainerFile:
    file = parse_options(path)
    train = _Section(file, _training_set(file))
    top = _Section(file, file.root)
    hr_key, lr_key, kind = train.key(*HR_KEYS), train.key(*LR_KEYS), train.text("type") or ""
    trainer = _trainer(syntax_of(path), train, kind)
    usual = HR_KEYS.index(hr_key or ("dataroot_HR" if trainer == TRAINNER else "dataroot_gt"))
    template, scale = train.text("filename_tmpl"), top.number(1, MAXIMUM_SCALE, "scale")
    read = TrainerFile(
        trainer,
        HR_KEYS[usual],
        lr_key or LR_KEYS[usual],
        syntax_of(path),
        lr_name=template if template != "{}" else None,
        scale=scale,
        crop=_crop(trainer, train, top, scale),
        workers=train.number(0, MAXIMUM_WORKERS, "n_workers", "num_worker_per_gpu"),
        batch_size=train.number(1, MAXIMUM_BATCH_SIZE, "batch_size", "batch_size_per_gpu"),
        list_key=train.key("meta_info_file", "meta_info", "subset_file"),
        has_backend="io_backend" in train.nodes,
    )
    if kind.lower() in _DEGRADING_TYPES:
        read.window = {REDUX: read.crop and read.crop + 32, NEOSR: 512}.get(trainer, 400)
    if not roots_are_given:
        _add_roots(read, train, hr_key, lr_key)
        _add_listing(read, train)
    if trainer == REAL_ESRGAN and read.window:
        read.list_key = "meta_info"  # it never scans a folder
    gpus = top.nodes.get("gpu_ids") or top.nodes.get("num_gpu") or Node(None, 0)
    if gpus.value[1:] if isinstance(gpus.value, list) else gpus.value not in (None, "0", "1"):
        read.notes.append(f"{path}: the workers are for each GPU; one GPU's loader is measured.")
    # A trainer takes the last of two keys, and the others are no concern of ours.
    taken = [f"duplicate key '{key}'" for key in ("datasets", "train", *top.read, *train.read)]
    file.mistakes = [
        (line, error)
        for line, error in file.mistakes
        if "duplicate key" not in error.message
        or (error.message.endswith(tuple(taken)) and error.fix in top.lines | train.lines)
    ]
    file.raise_mistakes()
    return read


def _trainer(syntax: str, train: "_Section", kind: str) -> str:
    keys, root = train.nodes.keys(), train.nodes.get("dataroot_gt")
    if syntax == TOML or kind in ("paired", "otf", "single"):
        return NEOSR
    if "lq_size" in keys or (_OF_BASICSR & keys and root and isinstance(root.value, list)):
        return REDUX
    if kind.lower().startswith("realesrgan"):
        return REAL_ESRGAN
    return BASICSR if _OF_BASICSR & keys else TRAINNER


def _crop(trainer: str, train: "_Section", top: "_Section", scale: int | None) -> int | None:
    """traiNNer-redux and neosr give it in LR pixels."""
    crop = train.number(1, MAXIMUM_CROP, "crop_size", "HR_size", "gt_size")
    key = "patch_size" if trainer == NEOSR else "lq_size"
    if (low := train.number(1, MAXIMUM_CROP // (scale or 1), key)) is None:
        return crop or top.number(1, MAXIMUM_CROP, "gt_size")
    line = train.nodes[key].line
    if scale is None:
        train.file.note(line, f"{key} is in LR pixels, and there is no scale", "add scale")
    elif crop not in (None, low * scale):
        train.file.note(line, f"{key} times the scale is {low * scale}, not {crop}", "keep one")
    return low * (scale or 1)


def _training_set(file: YamlFile) -> Node:
    datasets = file.root.child("datasets")
    if not (datasets and isinstance(datasets.value, dict)):
        raise file.error(file.root.line, "has no datasets section", _GIVE_IT)
    names = [name for name in datasets.value if name.partition("_")[0] == "train"]
    if len(names) != 1:
        cause = f"several training sets: {', '.join(names)}" if names else "no datasets.train"
        raise file.error(datasets.line, f"has {cause}", _GIVE_IT)
    if not isinstance((train := datasets.value[names[0]]).value, dict):
        raise file.error(train.line, "datasets.train holds no 'key: value' lines", "indent them")
    return train


class _Section:
    def __init__(self, file: YamlFile, node: Node) -> None:
        self.file, self.line = file, node.line
        self.nodes = node.value if isinstance(node.value, dict) else {}
        self.read: set[str] = set()

    @property
    def lines(self) -> set[str]:
        """What a second copy of a key that was read would be told."""
        return {f"see line {n}" for n in (self.line, *(self.nodes[k].line for k in self.read))}

    def key(self, *names: str) -> str | None:
        """The one of these spellings that has a value."""
        self.read.update(name for name in names if name in self.nodes)
        found = [name for name in names if name in self.nodes and self.nodes[name].value]
        for other in found[1:]:
            if self.nodes[other].plain() != self.nodes[found[0]].plain():
                message = f"{found[0]} and {other} mean the same, and differ"
                self.file.note(self.nodes[other].line, message, "keep one")
        return found[0] if found else None

    def text(self, name: str) -> str | None:
        return str(self.nodes[name].value) if self.key(name) else None

    def number(self, least: int, most: int, *names: str) -> int | None:
        if (name := self.key(*names)) is None:
            return None
        node = self.nodes[name]
        whole = re.fullmatch(r"\+?([1-9][0-9]{0,8}|0)(\.0*)?", str(node.value).strip())
        if whole and least <= int(whole[1]) <= most:
            return int(whole[1])
        fix = f"write a whole number from {least} to {most}"
        self.file.note(node.line, f"{name} is not a number that can be used", fix)
        return None

    def paths(self, name: str | None) -> list[Path]:
        node = self.nodes[name] if name else Node([], 0)
        paths = []
        for item in node.value if isinstance(node.value, list) else [node]:
            if not (isinstance(item.value, str) and item.value and "\0" not in item.value):
                self.file.note(item.line, f"{name} holds something that is not a path", "fix it")
            elif not os.path.exists(path := Path(os.path.expanduser(item.value))):
                fix = "run this where the trainer is run, as a relative root is; or give PATH"
                self.file.note(item.line, f"{name}: there is no {path.absolute()}", fix)
            else:
                paths.append(path)
        return paths


def _add_roots(read: TrainerFile, train: _Section, hr_key: str | None, lr_key: str | None) -> None:
    if hr_key is None:
        train.file.note(train.line, f"datasets.train has no {read.hr_key}", "add it, or give PATH")
    noted = len(train.file.mistakes)
    hr, lr = train.paths(hr_key), train.paths(lr_key)
    if hr and len(lr) > len(hr) and len(train.file.mistakes) == noted:
        fix = "give an HR root for each LR root, in the same order"
        train.file.note(train.line, f"{lr_key} has more roots than {hr_key}", fix)
    read.roots = list(map(Roots, hr, lr)) if lr else [Roots(path, None) for path in hr]
    if lr and (unpaired := hr[len(lr) :]):
        read.notes.append(f"Left out, with no LR root: {', '.join(map(str, unpaired))}.")


def _add_listing(read: TrainerFile, train: _Section) -> None:
    """An LMDB has its own list, and the trainers then ignore this one."""
    if not (read.list_key and read.roots) or is_lmdb(read.roots[0].hr):
        return
    if read.roots[1:]:
        read.notes.append(f"With several roots {read.list_key} is not read: every image counts.")
    else:
        read.listing = next(iter(train.paths(read.list_key)), None)
