"""Read the training data's settings from an options file of traiNNer or BasicSR."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.core.yamlfile import Node, YamlFile, parse_yaml, read_limited
from imread_benchmark.layouts.recipe import BASICSR, TRAINNER
from imread_benchmark.protocols.loader import MAXIMUM_BATCH_SIZE, MAXIMUM_CROP, MAXIMUM_WORKERS
from imread_benchmark.protocols.storage_supply import MAXIMUM_SCALE
from imread_benchmark.workflows.crop_sample import Roots

HR_KEYS = ("dataroot_HR", "dataroot_B", "dataroot_gt")
LR_KEYS = ("dataroot_LR", "dataroot_A", "dataroot_lq")
_OF_BASICSR = {"gt_size", "num_worker_per_gpu", "batch_size_per_gpu", "io_backend", "type"}
_ESCAPED_PAIR = re.compile(r"(\\\\)|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})")
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?(?:\*/|\Z)|\t', re.DOTALL)
_GIVE_IT = "give a trainer's options file for training"


@dataclass
class TrainerFile:
    trainer: str
    hr_key: str
    lr_key: str
    is_json: bool
    roots: list[Roots] = field(default_factory=list)
    lr_name: str | None = None
    scale: int | None = None
    crop: int | None = None
    workers: int | None = None
    batch_size: int | None = None
    notes: list[str] = field(default_factory=list)


def read_trainer_file(path: Path, *, roots_are_given: bool) -> TrainerFile:
    file = _parse(path)
    train = _Section(file, _training_set(file))
    top = _Section(file, file.root)
    hr_key, lr_key = train.key(*HR_KEYS), train.key(*LR_KEYS)
    trainer = BASICSR if _OF_BASICSR & train.nodes.keys() else TRAINNER
    usual = HR_KEYS.index(hr_key) if hr_key else 2 * (trainer == BASICSR)
    template = train.nodes.get(train.key("filename_tmpl") or "")
    read = TrainerFile(
        trainer,
        HR_KEYS[usual],
        lr_key or LR_KEYS[usual],
        _is_json(path),
        lr_name=str(template.value) if template and template.value != "{}" else None,
        scale=top.number(1, MAXIMUM_SCALE, "scale"),
        crop=train.number(1, MAXIMUM_CROP, "crop_size", "HR_size", "gt_size"),
        workers=train.number(0, MAXIMUM_WORKERS, "n_workers", "num_worker_per_gpu"),
        batch_size=train.number(1, MAXIMUM_BATCH_SIZE, "batch_size", "batch_size_per_gpu"),
    )
    if not roots_are_given:
        _add_roots(read, train, hr_key, lr_key)
    if listing := train.key("meta_info_file", "meta_info", "subset_file"):
        read.notes.append(
            f"{path}: {listing} is not read: every image of the roots counts. After a conversion "
            "the names differ, so remove it or write it again."
        )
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


def _is_json(path: Path) -> bool:
    return path.suffix.lower() in (".json", ".jsonc")


def _parse(path: Path) -> YamlFile:
    """Without its comments, tabs and surrogate pairs, JSON is YAML."""
    data = read_limited(path)
    if _is_json(path):
        text = data.decode(
            json.detect_encoding(data), "surrogateescape" if b"\0" not in data else "replace"
        )
        text = _STRING_OR_COMMENT.sub(lambda m: m[1] or " " + "\n" * m[0].count("\n"), text)
        text = _ESCAPED_PAIR.sub(lambda m: m[1] or json.loads(f'"{m[0]}"'), text)
        data = text.encode("utf-8", "surrogateescape")
    return parse_yaml(path, data)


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
        for each in node.value if isinstance(node.value, list) else [node]:
            if not (isinstance(each.value, str) and each.value and "\0" not in each.value):
                self.file.note(each.line, f"{name} holds something that is not a path", "mend it")
            elif not os.path.exists(path := Path(os.path.expanduser(each.value))):
                fix = "run this where the trainer is run, as a relative root is; or give PATH"
                self.file.note(each.line, f"{name}: there is no {path.absolute()}", fix)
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
