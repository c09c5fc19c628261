"""Package a sample of the user's files as they are, sized to the time and the memory at hand."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import plural, size_text
from imread_benchmark.datasets.builder import build_package
from imread_benchmark.datasets.demonstration import demonstration_folder
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.datasets.sample import PackagedSample, Sample
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.formats.images import format_title
from imread_benchmark.jobs.options import SampleOptions

WORKLOAD_ID = "sample"
DEFAULT_SIZE = (256, 100_000_000)
"""Files and pixels."""
# Every process of a turn group holds its own copy of the sample.
_COPIES = 16
_FEW_FILES = 10


@dataclass(kw_only=True)
class FileSample(PackagedSample):
    draw: Sample
    demonstration: bool

    @property
    def exclusions(self) -> list[Exclusion]:
        return [
            Exclusion(path=error.name, decoder=None, kind="unreadable", reason=error.cause)
            for error in (*self.draw.source.damaged.values(), *self.draw.unreadable)
        ]

    def warnings(self) -> Iterator[Advice]:
        entries, items = self.workload.entries, self.workload.items
        if self.demonstration:
            yield Advice(
                "demonstration",
                "This is a demonstration: the images are cut from scikit-image's photographs.",
                "The answer depends on the images. Run `imread-benchmark run PATH` on yours.",
            )
        source = self.draw.source
        if self.found < _FEW_FILES and (source.skipped[".tar"] > 1 or source.skipped[".parquet"]):
            yield Advice(
                "shards-skipped",
                f"The folder holds {plural(self.found, 'image')}, so its shards or Parquet files "
                "were skipped.",
                "To measure those, give their own folder, or a pattern such as 'train-*.tar'.",
            )
        if self.draw.cut_by_memory:
            yield Advice(
                "sample-shrunk",
                f"The sample was cut to {plural(len(entries), 'file')} "
                f"({size_text(self.workload.size.compressed_bytes)}) to fit in memory.",
                "A larger sample needs more memory.",
            )
        formats = Counter(items[entry.item_id].descriptor.format for entry in entries)
        [(commonest, count)] = formats.most_common(1)
        if 2 * formats["jpeg"] < len(entries) and commonest not in ("jpeg", "unknown", "empty"):
            yield Advice(
                "not-jpeg",
                f"{count} of {plural(len(entries), 'file')} are {format_title(commonest)}s, so "
                "only the decoders that read them were measured.",
                "With such images, the storage format (tiles, NPY, LMDB) usually matters more "
                "than the decoder. `imread-benchmark storage compare PATH` measures that.",
            )

    def coverage_warnings(self, measured: list[str]) -> Iterator[Advice]:
        total, distinct = self.taken, len(set(measured))
        if distinct < _FEW_FILES:
            yield Advice(
                "few-images",
                f"Only {plural(distinct, 'distinct image')} could be measured.",
                "The answer holds for images like these. For a dataset, give more of it.",
            )
        if len(measured) < 0.9 * total:
            yield Advice(
                "partial-coverage",
                f"The rates cover {len(measured)} of {plural(total, 'file')}: those that every "
                "measured decoder reads correctly.",
                "If the others matter, fix them, or name decoders that read them (--decoder).",
            )


def sample_files(
    options: SampleOptions,
    output: Path,
    memory_budget: int,
    default: tuple[int, int] = DEFAULT_SIZE,
) -> FileSample:
    """Without `--sample`, as many files and pixels as `default` gives."""
    path, count = options.path, options.sample
    with open_source(path or demonstration_folder(), subset=options.subset) as source:
        draw = Sample(
            source,
            options.seed,
            file_limit=count or default[0],
            byte_limit=memory_budget // _COPIES,
            pixel_limit=None if count else default[1],
        )
        name = "sample" if path else "demonstration"
        provenance = {} if path else {"source": "photographs shipped with scikit-image"}
        package = build_package(name, {WORKLOAD_ID: draw.items()}, output, provenance)
    found = source.image_count, source.count_is_estimate
    return FileSample(package, WORKLOAD_ID, *found, draw=draw, demonstration=path is None)
