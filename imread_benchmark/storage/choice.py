"""Choose a layout for the user's trainer, one for our Datasets, and a lossy one beside them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.text import size_text
from imread_benchmark.datasets.conversion.space import free_bytes
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.job import LayoutChoice
from imread_benchmark.evidence.selection import choosable
from imread_benchmark.evidence.storage import LayoutFigures, choose_layout, lossy_candidates
from imread_benchmark.jobs.job import Job
from imread_benchmark.layouts.container import TRAINNER
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import Labels
from imread_benchmark.report.storage import IF_LOSSY, for_trainer, layout_verdict
from imread_benchmark.storage.steps import Instructions
from imread_benchmark.storage.trainers import can_read

MODULES = ("layout_loader.py", "other_layout_loader.py", "lossy_layout_loader.py")
"""For the recommendation, for its alternative, and for a resized copy."""
_OURS = "with the Datasets of imread_benchmark.data"

InstructionsFor = Callable[[Configuration], Instructions]


class Recommendation(NamedTuple):
    choice: LayoutChoice
    instructions: Instructions


def recommend(
    job: Job, trainer: str | None, projection: float | None, instructions_for: InstructionsFor
) -> list[Recommendation]:
    """Give the job its verdicts, and write their modules. A trainer that was named comes first."""
    rows, cells, too_large = job.outcomes[-1].rows, [], []
    label = Labels.of(row.cell.config for row in rows)
    for cell in choosable(rows):
        if cell.kept_as != FILES.name and not LayoutFigures(cell).source.stored_as.converts:
            continue  # no command unpacks shards or Parquet
        if _fits(LayoutFigures(cell, projection), instructions_for(cell.config)):
            cells.append(cell)
        else:
            too_large.append(label(cell.config))
    if names := "; ".join(too_large):
        message = f"The full dataset would not fit in the disk's free space as: {names}."
        job.warn(Advice("no-room", message, "Those are not recommended."))
    name = trainer or TRAINNER
    lossless = [cell for cell in cells if not cell.config.is_lossy]
    readable = [cell for cell in lossless if _reads(name, instructions_for(cell.config))]
    audiences = {_OURS: lossless, for_trainer(name): readable}
    for module in MODULES:
        (job.output / module).unlink(missing_ok=True)  # it is ours, and must not outlive its answer
    found: list[Recommendation] = []

    def choose(audience: str, offered: list[Cell], module: str) -> None:
        if not offered:
            return
        eligible = _eligible(offered, instructions_for)
        verdict = layout_verdict(rows, eligible, audience)
        assert verdict.selection
        chosen = verdict.selection.chosen
        if any(other.chosen == chosen.config for other in job.verdicts):
            return
        instructions = instructions_for(chosen.config)
        if text := instructions.standalone_python:
            path = job.output / module
            write_atomic(path, text.encode("utf-8", "backslashreplace"))
            instructions = replace(instructions, module=path)
        choice = LayoutChoice(
            audience=audience,
            eligible=[cell.config.config_id for cell in eligible],
            config_id=chosen.config.config_id,
            steps=instructions.steps(),
        )
        found.append(Recommendation(choice, instructions))
        job.verdicts.append(replace(verdict, steps=choice.steps))
        figures = LayoutFigures(chosen, projection)
        job.warn(*_outgrowing(figures, label(chosen.config), job.session.resources.job_memory))

    for audience in reversed(audiences) if trainer else audiences:
        choose(audience, audiences[audience], MODULES[len(found)])
    if job.verdicts and (first := job.verdicts[0].selection):
        choose(IF_LOSSY, lossy_candidates(cells, first.chosen, rows), MODULES[-1])
    return found


def _fits(figures: LayoutFigures, instructions: Instructions) -> bool:
    size = figures.projected_bytes or 0
    return instructions.stays or size <= free_bytes(instructions.outputs[0].hr)


def _eligible(cells: list[Cell], instructions_for: InstructionsFor) -> list[Cell]:
    """Copying the files is no choice unless it beats leaving them."""
    selection = choose_layout(cells)
    if any(instructions_for(c.config).stays for c in (selection.chosen, *selection.tied_with)):
        return [cell for cell in cells if not instructions_for(cell.config).copies]
    return cells


def _reads(trainer: str, instructions: Instructions) -> bool:
    """As it was measured: no trainer maps an NPY, or reads ahead."""
    source = instructions.source
    return not source.switch and can_read(trainer, source.container, instructions.sources)


def _outgrowing(figures: LayoutFigures, name: str, memory: int) -> Iterator[Advice]:
    if (size := figures.projected_bytes or 0) <= memory:
        return
    start = (
        f"As {name}, the full dataset takes {size_text(size)}, more than the page cache can keep"
    )
    if not figures.source.is_cold and figures.builds[0].disk.kind != "memory":
        message = f"{start}, so training will not see these warm rates."
        yield Advice("outgrows-memory", message, "Measure it with --cache cold.")
    elif figures.source.readahead:
        message = f"{start}. The sample gains from reading ahead into its own next images."
        yield Advice("readahead", message, "The full dataset gains less: try it both ways.")
