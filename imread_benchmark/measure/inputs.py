"""What a run's process is given to read: items of the package, or a layout built on a disk."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from imread_benchmark.core.ids import seeded_rank
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.descriptor import ItemDescriptor
from imread_benchmark.datasets.package import ManifestEntry
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.environments.disk import describe_disk
from imread_benchmark.evidence.campaign import PlannedRun
from imread_benchmark.evidence.documents import LayoutRecord
from imread_benchmark.evidence.support_set import SupportSet
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.measure.audit.decode_check import Defect
from imread_benchmark.measure.audit.usable_images import Audited, UsableImages
from imread_benchmark.measure.disks import disk_directory, scratch
from imread_benchmark.measure.session import Session
from imread_benchmark.plans.plan import Plan

if TYPE_CHECKING:
    from imread_benchmark.datasets.conversion.campaign_layouts import BuiltLayout


_MADE_UP_CLASSES = 10


class Given(NamedTuple):
    tar: str | None
    rows: list[tuple[object, ...]]
    """For each item: its name, its place in the tar, then the size and checksum of its pixels."""
    arguments: Mapping[str, object] = {}
    """For the trial, beside the configuration's settings."""
    layout: LayoutRecord | None = None
    warm_up: Sequence[int] = ()
    """The place of the largest item of each kind."""


@dataclass
class Inputs:
    plan: Plan
    audited: Audited
    usable: UsableImages | None
    support_sets: Mapping[str, SupportSet]
    """By decoder."""
    _built: dict[tuple[str, str | None, Layout], tuple["BuiltLayout", LayoutRecord]] = field(
        default_factory=dict
    )
    _references: dict[tuple[str, str | None], str] = field(default_factory=dict)
    """A folder for each support set and environment."""

    def defect(self, run: PlannedRun) -> Defect | None:
        audit = self.audited.audits.get(run.config.decoder)
        return audit.defect if audit else None

    def given(self, run: PlannedRun) -> Given:
        decoder, source = run.config.decoder, run.config.on_disk
        item_ids = self.support_sets[decoder].item_ids
        rows: list[tuple[object, ...]] = []
        if run.config.script:
            return Given(None, [(item_id, "", 0, 0, 0, 0, 0) for item_id in item_ids])
        if source is None or self.usable is None:
            workload, findings = self.audited.workload, self.audited.audits[decoder].findings
            for item_id in item_ids:
                item, found = workload.items[item_id], findings[item_id]
                place = workload.names[item_id], item_id, item.offset, item.size
                rows.append((*place, found.height, found.width, found.checksum))
            descriptors = [workload.items[item_id].descriptor for item_id in item_ids]
            return Given(str(workload.tar), rows, warm_up=_largest_of_each_kind(descriptors))
        from imread_benchmark.worker.items import joined

        assert run.config.pipeline
        made, record = self._built[run.support_set_id, source.disk, run.config.pipeline.built_as]
        images = self.usable.entries(item_ids)
        for entries, checks in zip(images, made.checks, strict=True):
            check = min(checks, key=lambda entry: seeded_rank(run.block, entry.key))
            checksums = list(check.checksums)
            for number, (side, entry) in enumerate(zip(self.usable.sides, entries, strict=True)):
                if check.are_ordinary[number] and made.layout.holds_files:
                    # Its own decoder's pixels, which may differ a little from Pillow's.
                    checksums[number] = side.audits[decoder].findings[entry.item_id].checksum
            rows.append((check.key, "", 0, 0, check.height, check.width, joined(checksums)))
        arguments: dict[str, object] = {"roots": [str(root.absolute()) for root in made.roots]}
        if run.config.pipeline.may_change_pixels:
            arguments["references"] = self._references[run.support_set_id, run.environment_id]
        if run.config.step:
            arguments |= {"labels": _labels([hr for hr, *_ in images]), "folder": os.getcwd()}
        return Given(None, rows, arguments, record)

    @contextmanager
    def laid_out(self, runs: Sequence[PlannedRun], session: Session, memory: int) -> Iterator[None]:
        """Build and verify the layouts that these runs read. They are removed afterwards."""
        wanted: dict[str, dict[tuple[str | None, Layout], None]] = {}
        for run in runs:
            if (pipeline := run.config.pipeline) and (source := pipeline.on_disk):
                wanted.setdefault(run.support_set_id, {})[source.disk, pipeline.built_as] = None
        with ExitStack() as directories:
            for support_set_id, places in wanted.items():
                self._build(support_set_id, list(places), session, memory, directories)
            reducing = (
                run for run in runs if run.config.pipeline and run.config.pipeline.may_change_pixels
            )
            for key in {(run.support_set_id, run.environment_id) for run in reducing}:
                self._references[key] = str(
                    directories.enter_context(scratch(session.root.path)).absolute()
                )
            yield

    def _build(
        self,
        support_set_id: str,
        places: list[tuple[str | None, Layout]],
        session: Session,
        memory: int,
        directories: ExitStack,
    ) -> None:
        from imread_benchmark.datasets.conversion.campaign_layouts import (  # OpenCV, LMDB
            LayoutBuilder,
            Side,
        )

        assert self.usable
        support = next(s for s in self.support_sets.values() if s.support_set_id == support_set_id)
        images = [
            [
                Side(side.workload, entry, side.audits[REFERENCE].findings[entry.item_id].checksum)
                for side, entry in zip(self.usable.sides, entries, strict=True)
            ]
            for entries in self.usable.entries(support.item_ids)
        ]
        progress, count = session.progress, plural(len(places), "layout")
        builder = LayoutBuilder(
            images, self.usable.scale, session.resources.cores, memory, progress
        )
        progress.stage(f"building {count}", len(places) * len(images))
        layouts = []
        for disk, layout in places:
            directory = scratch(disk_directory(self.plan, session.root, disk))
            layouts.append(builder.build(layout, directories.enter_context(directory)))
        progress.stage(f"checking the pixels of {count}", len(images))
        builder.verify(layouts)
        for place, made in zip(places, layouts, strict=True):
            record = LayoutRecord(
                layout_id=made.layout_id,
                entry_count=made.entry_count,
                bytes_on_disk=made.bytes_on_disk,
                conversion_seconds=made.seconds if made.layout.converts else None,
                disk=describe_disk(made.roots[0]),
                squared_errors=tuple(made.squared_errors) or None,
            )
            self._built[support_set_id, *place] = made, record


def _largest_of_each_kind(items: list[ItemDescriptor]) -> list[int]:
    """A kind's first decode may import a plugin, and the largest sets glibc's thresholds."""
    by_size = sorted(enumerate(items), key=lambda pair: pair[1].pixels)
    largest = {
        (d.format, d.components, d.bits_per_sample, d.progressive, d.arithmetic): place
        for place, d in by_size
    }
    return sorted(largest.values())


def _labels(images: list[ManifestEntry]) -> list[int]:
    """By class folder. Without two of those they are made up, which costs a model the same."""
    names = [image.label or image.name.rpartition("/")[0].partition("/")[0] for image in images]
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    if len(numbers) < 2:
        return [number % _MADE_UP_CLASSES for number in range(len(images))]
    return [numbers[name] for name in names]
