"""The commands, the trainer's lines and the Python that apply a layout."""

import os
import shlex
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.conversion.meta_info import listing_lines, names_a_pair
from imread_benchmark.datasets.conversion.resize import DEFAULT_FORMAT, Resize, resize_command
from imread_benchmark.datasets.conversion.space import existing_parent
from imread_benchmark.datasets.source import WHOLE, Subset
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.evidence.job import Step
from imread_benchmark.jobs.crop_sample import Roots
from imread_benchmark.layouts.container import TRAINNER, Container
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.layouts.meta import META
from imread_benchmark.layouts.patterns import fixed_folder, is_pattern
from imread_benchmark.pipeline.sources.on_disk import OnDisk
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.storage import PARTLY_SHUFFLED
from imread_benchmark.storage.export import standalone
from imread_benchmark.storage.options_syntax import YAML, option_line
from imread_benchmark.storage.trainer_file import TrainerFile
from imread_benchmark.storage.trainers import REDUX, can_read

DECODER = "opencv"
"""What most trainers and our Datasets decode with."""
_DATASET = ("imread-benchmark", "dataset")
MARK = '"""Written by imread-benchmark storage compare'


class InPlace(NamedTuple):
    """The user's own shards or Parquet files."""

    layout: str
    has_class_numbers: bool


@dataclass(frozen=True)
class Instructions:
    """Paths are absolute, so that it works from any directory."""

    config: Configuration
    sources: list[Roots]
    lr_name: str | None
    trainer: TrainerFile | None
    skip_bad: bool
    are_plain_files: bool
    """Whether the sources are a folder of images already, and not an archive, LMDB or NPY."""
    formats: Collection[str] | None = None
    module: Path | None = None
    """Where `standalone_python` is written."""
    subset: Subset = WHOLE
    kept: InPlace | None = None
    """For a source of shards or Parquet."""

    @property
    def source(self) -> OnDisk:
        assert self.config.on_disk
        return self.config.on_disk

    @property
    def _layout(self) -> Layout:
        return self.source.stored_as

    @property
    def copies(self) -> bool:
        """Whether these are the plain files, but on another disk than the source's."""
        return not self._layout.converts and self._is_on_another_disk

    @property
    def _is_on_another_disk(self) -> bool:
        disk, here = self.source.disk, existing_parent(self.sources[0].hr).stat().st_dev
        return disk is not None and os.stat(disk).st_dev != here

    @property
    def _in_place(self) -> InPlace | None:
        """If this is the layout of the user's own shards or Parquet files."""
        return self.kept if self.kept and self.kept.layout == self.source.layout else None

    @property
    def stays(self) -> bool:
        return bool(self._in_place) or not (self._layout.converts or self.copies)

    @property
    def _has_roots(self) -> bool:
        return self._layout.converts or self.are_plain_files

    @property
    def outputs(self) -> list[Roots]:
        if self.stays:
            return [Roots(_absolute(hr), lr and _absolute(lr)) for hr, lr in self.sources]
        return [
            Roots(self._output(hr, n, "HR"), lr and self._output(lr, n, "LR"))
            for n, (hr, lr) in enumerate(self.sources, start=1)
        ]

    @property
    def _listing(self) -> Path | None:
        return self.trainer.listing if self.trainer else None

    @property
    def _trainer_reads(self) -> bool:
        name = self.trainer.trainer if self.trainer else TRAINNER
        is_as_given = self._has_roots and not self._layout.is_lossy
        return is_as_given and can_read(name, self._layout.container, self.sources)

    @property
    def _new_listing(self) -> Path | None:
        """For a trainer that reads a list, since a conversion changes the names."""
        is_folder = self._layout.converts and not self._layout.container.is_lmdb
        wanted = self.trainer and self.trainer.list_key and not self.sources[1:]
        return self.outputs[0].hr / META if wanted and is_folder and self._trainer_reads else None

    @property
    def commands(self) -> list[str]:
        if self._in_place:
            return []
        if resizing := self._layout.resizing:
            return self._resize_commands(Resize(resizing.shorter_side, resizing.format))
        if self._layout.converts:
            return [*map(self._command, self.sources, self.outputs), *self._listing_commands()]
        sides = zip(chain(*self.sources), chain(*self.outputs), strict=True)
        return [
            path_text(shlex.join(["cp", "-RL", str(_absolute(source)), str(output)]))
            for source, output in sides
            if source and self.copies and self._has_roots
        ]

    def _resize_commands(self, resize: Resize) -> list[str]:
        """Decoded pixels are those of a JPEG copy, which comes first."""
        [(source, _)], [(output, _)], container = self.sources, self.outputs, self._layout.container
        copies = self._output(source, 1, "HR", FILES)
        commands = [resize_command(_absolute(source), copies, resize) + self.subset.flags]
        if container != FILES:
            commands.append([*_DATASET, *container.command, str(copies), str(output)])
        skipping = ["--skip-bad"] if self.skip_bad else []
        return [path_text(shlex.join(words + skipping)) for words in commands]

    def _listing_commands(self) -> list[str]:
        if not (path := self._new_listing):
            return []
        # Both sides of a converted pair have one name.
        pairs = self._listing and names_a_pair(listing_lines(self._listing)[0])
        find = f"find . -type f ! -name {META} | cut -c3- | sort"
        find += " | sed 's/.*/&, &/'" if pairs else ""
        return [f"(cd {path_text(shlex.quote(str(path.parent)))} && {find} > {META})"]

    @property
    def option_lines(self) -> list[str]:
        """For `datasets.train`. There are none for a layout that the trainer cannot read."""
        trainer, is_lmdb = self.trainer, self._layout.container.is_lmdb
        if not self._trainer_reads:
            return []
        name = trainer.trainer if trainer else TRAINNER
        keys = (trainer.hr_key, trainer.lr_key) if trainer else ("dataroot_HR", "dataroot_LR")
        values: dict[str, object] = {}
        for key, side in zip(keys, zip(*self.outputs, strict=True), strict=True):
            if paths := [path_text(path) for path in side if path]:
                values[key] = paths if paths[1:] or name == REDUX else paths[0]
        if trainer and trainer.list_key and (listing := self._new_listing):
            values[trainer.list_key] = path_text(listing)
        if trainer and name != TRAINNER:
            if is_lmdb or trainer.has_backend:
                values["io_backend"] = {"type": "lmdb" if is_lmdb else "disk"}
            if trainer.lr_name and self._layout.converts:
                values["filename_tmpl"] = "{}"
        return [option_line(trainer.syntax if trainer else YAML, *pair) for pair in values.items()]

    @property
    def python(self) -> str | None:
        """Our Datasets read no list, so there is none for files that only a list picks out."""
        if not self._has_roots or (self._listing and not self._layout.converts):
            return None
        assert self.config.pipeline
        engine, container = self.config.pipeline.engine, self.source.container
        shuffle = [] if container.stream else ["shuffle=True"]
        loader = ", ".join([f"batch_size={engine.batch_size}", *shuffle, *engine.loader.keywords])
        return (
            f"{_import_line([container.dataset])}\nfrom torch.utils.data import DataLoader\n\n"
            f"{self.dataset_code}\nloader = DataLoader(dataset, {loader})"
        )

    @property
    def dataset_code(self) -> str:
        pipeline, container = self.config.pipeline, self.source.container
        assert pipeline
        given: dict[str, object] = {
            key: value for part in pipeline.transforms for key, value in part.settings.items()
        }
        given |= {"scale": pipeline.scale, "lr_name": not self._layout.converts and self.lr_name}
        if self.source.switch:
            given[self.source.switch] = True
        given["labelled"] = self.source.labelled
        roots = [[repr(str(path)) for path in sides.paths] for sides in self.outputs]
        if kept := self._in_place:
            given |= self.subset._asdict()
            given["labelled"] = self.source.labelled and kept.has_class_numbers
        # A patch is what the Datasets take unless told otherwise.
        more = [f"{key}={value!r}" for key, value in given.items() if value and value != "patch"]
        datasets = [f"{container.dataset}({', '.join(sides + more)})" for sides in roots]
        caution = f"# {PARTLY_SHUFFLED}\n" if container.stream else ""
        return f"{caution}dataset = {' + '.join(datasets)}"

    @cached_property
    def standalone_python(self) -> str | None:
        """The same with the Dataset's source in it, for where nothing of ours is installed."""
        if self.python is None:
            return None
        imports, _, making = self.python.partition("\n\n")
        body = textwrap.indent(making.replace("loader = ", "return "), "    ")
        formats = self.formats if self._layout.holds_files else {"png"}
        if self.kept and self._layout.holds_files:  # only the sample's are known
            formats = None
        if formats and (resizing := self._layout.resizing):
            formats = {*formats, resizing.format, "png"}  # a copy with alpha is a PNG
        recipe = load_adapter(DECODER).decoder.recipe
        decoding = recipe().replace("def decode(", "def decode_with_opencv(") if recipe else ""
        text = standalone(
            f"{imports}\ndef make_loader():\n{body}\n", formats, {"decode_with_opencv": decoding}
        )
        return f'{MARK}, which replaces it: copy it before you change it."""\n\n{text}'

    def steps(self, *, briefly: bool = False) -> list[Step]:
        """`briefly` gives one way to use it: the user's trainer, or else Python."""
        who = self.trainer.trainer if self.trainer else TRAINNER
        first = None
        if self.skip_bad and (self._in_place or not self._layout.converts):
            first = "remove the files that were left out, which a Dataset refuses"
        moving = None
        if self._in_place and self._is_on_another_disk:
            moving = f"the files to {path_text(self.source.disk or '')}, and give their new path"
        texts = {
            "First": first,
            "Move": moving,
            "Copy" if self.copies else "Convert": "\n".join(self.commands),
            f"In {who}'s datasets.train": "\n".join(self.option_lines),
            "In Python": self.python,
            "Or with nothing of ours installed": self._standalone_step(),
        }
        if briefly and self.module and self.python:
            path = path_text(_absolute(self.module))
            texts["In Python"] = f"{self.python.rstrip()}\n# Or without this package: copy {path}"
        if briefly:
            *_, trainers, python, standalone = texts
            del texts[standalone], texts[python if self.trainer and self.option_lines else trainers]
        if not self._has_roots:
            return [Step(title="Use", text="a folder of the images themselves, as plain files")]
        return [Step(title=title, text=text) for title, text in texts.items() if text]

    def _standalone_step(self) -> str | None:
        if not (self.module and self.python):
            return None
        return (
            f"# Copy {path_text(_absolute(self.module))} beside your script.\n"
            f"from {self.module.stem} import make_loader\n\nloader = make_loader()"
        )

    def _output(
        self, source: Path, number: int, side: str, container: Container | None = None
    ) -> Path:
        """Beside the source, or on the disk that was measured; and never a name that is taken."""
        source, disk = _absolute(source), self.source.disk
        source = fixed_folder(source) if is_pattern(source) else source
        container = container or self._layout.container
        name = source.name.removesuffix(".lmdb") if source.is_dir() else source.stem
        names = [path.name for roots in self.sources for path in roots.paths]
        if names.count(source.name) > 1:
            name += f"_{side}{number if self.sources[1:] else ''}"
        if self.subset.split:
            name += f"_{self.subset.split}"
        if self._layout.tiling:
            name += "_tiles"
        if resizing := self._layout.resizing:
            name += f"_{resizing.shorter_side}"
            name += "" if resizing.format == DEFAULT_FORMAT else f"_{resizing.format}"
        ending, dot, suffix = container.name_ending.partition(".")
        beside = source.parent if os.access(source.parent, os.W_OK) else Path.cwd()
        folder = Path(disk) if disk else beside
        numbers = ["", *(f"_{n}" for n in range(2, 1000))]
        copies = (folder / f"{name}{ending}{n}{dot}{suffix}" for n in numbers)
        return next(path for path in copies if not os.path.lexists(path))

    def _command(self, source: Roots, output: Roots) -> str:
        container, tiling = self._layout.container, self._layout.tiling
        words: list[object] = [_absolute(source.hr), output.hr]
        if tiling:
            words = ["tiles", *words, "--size", tiling.size, "--step", tiling.step, "--keep-small"]
            if container != FILES:
                words += ["--format", container.name]
        else:
            words = [container.command[0], *words, *container.command[1:]]
        if source.lr:
            words += ["--paired-with", _absolute(source.lr), "--paired-output", output.lr]
            words += ["--scale", self.source.scale]
            if self.lr_name:
                words.append(f"--lr-name={self.lr_name}")
        words += self.subset.flags
        if self._listing:
            words += ["--meta-info", _absolute(self._listing)]
        if self.skip_bad:
            words.append("--skip-bad")
        return path_text(shlex.join([*_DATASET, *map(str, words)]))


def shortest_steps(lossless: Instructions, lossy: Instructions | None) -> list[Step]:
    """The commands and the Datasets, without a DataLoader, so that a table fits beside them."""
    if not lossless.python:
        return lossless.steps() + (lossy.steps(briefly=True) if lossy else [])
    commands, code = lossless.commands, [lossless.dataset_code]
    names = {lossless.source.container.dataset}
    if lossy:
        commands.append(f"{' && '.join(lossy.commands)}  # lossy")
        code.append(f"# Or, lossy: {lossy.dataset_code}")
        names.add(lossy.source.container.dataset)
    steps = [step for step in lossless.steps() if step.title in ("First", "Move")]
    if commands:
        steps.append(Step(title="Convert", text="\n".join(commands)))
    return [*steps, Step(title="In Python", text="\n".join([_import_line(sorted(names)), *code]))]


def _import_line(names: list[str]) -> str:
    return f"from imread_benchmark.data import {', '.join(names)}"


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
