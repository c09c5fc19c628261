"""Choose a layout for the user's trainer, and one for our Datasets."""

from collections.abc import Callable

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.storage import LayoutFigures, choose_layout
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import size_text
from imread_benchmark.datasets.conversion.space import free_bytes
from imread_benchmark.layouts.container import TRAINNER
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import Labels
from imread_benchmark.workflows.storage.answer import Answer, Recommendation
from imread_benchmark.workflows.storage.steps import Instructions
from imread_benchmark.workflows.storage.trainers import can_read

_OURS = "with the Datasets of imread_benchmark.data"


def recommend(
    answer: Answer, trainer: str | None, memory: int, apply: Callable[[Configuration], Instructions]
) -> list[Advice]:
    """Fill in the answer's recommendations. A trainer that was named comes first."""
    whole = [row.cell for row in answer.rows if row.is_whole]
    label, warnings = Labels.of(row.cell.config for row in answer.rows), []
    too_large = [cell for cell in whole if not _fits(cell, answer, apply(cell.config))]
    if too_large:
        names = "; ".join(label(cell.config) for cell in too_large)
        message = f"The full dataset would not fit in the disk's free space as: {names}."
        warnings.append(Advice("no-room", message, "Those are not recommended."))
    cells = [cell for cell in whole if not any(cell is other for other in too_large)]
    name = trainer or TRAINNER
    audiences = {_OURS: cells, f"for {name}": [c for c in cells if _reads(name, c, answer)]}
    for audience in reversed(audiences) if trainer else audiences:
        if own := audiences[audience] and _eligible(audiences[audience], apply):
            selection = choose_layout(own)
            if not any(
                each.selection.chosen is selection.chosen for each in answer.recommendations
            ):
                ids = [cell.config.config_id for cell in own]
                application = apply(selection.chosen.config)
                answer.recommendations.append(Recommendation(audience, ids, selection, application))
    for each in answer.recommendations:
        figures = LayoutFigures(each.selection.chosen, answer.projection)
        warnings += _outgrowing(figures, label(figures.cell.config), memory)
    return warnings


def _fits(cell: Cell, answer: Answer, application: Instructions) -> bool:
    size = LayoutFigures(cell, answer.projection).projected_bytes or 0
    return application.stays or size <= free_bytes(application.outputs[0].hr)


def _eligible(cells: list[Cell], apply: Callable[[Configuration], Instructions]) -> list[Cell]:
    """Copying the files is no choice unless it beats leaving them."""
    selection = choose_layout(cells)
    if any(apply(cell.config).stays for cell in (selection.chosen, *selection.tied_with)):
        return [cell for cell in cells if not apply(cell.config).copies]
    return cells


def _reads(trainer: str, cell: Cell, answer: Answer) -> bool:
    """As it was measured: no trainer maps an NPY, or reads ahead."""
    source = LayoutFigures(cell).source
    return not source.switch and can_read(trainer, source.container, answer.roots)


def _outgrowing(figures: LayoutFigures, name: str, memory: int) -> list[Advice]:
    if (size := figures.projected_bytes or 0) <= memory:
        return []
    start = (
        f"As {name}, the full dataset takes {size_text(size)}, more than the page cache can keep"
    )
    if not figures.source.is_cold and figures.builds[0].disk.kind != "memory":
        message = f"{start}, so training will not see these warm rates."
        return [Advice("outgrows-memory", message, "Measure it with --cache cold.")]
    if figures.source.readahead:
        message = f"{start}. The sample gains from reading ahead into its own next images."
        return [Advice("readahead", message, "The full dataset gains less: try it both ways.")]
    return []
