"""What the page says first about layouts: which to convert to."""

from functools import partial

from imread_benchmark.analysis.claims import SCOPES, claim_of
from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.storage import choose_layout
from imread_benchmark.artifacts.job import LayoutChoice
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import Labels
from imread_benchmark.report.page.answers import PageAnswer, choosable
from imread_benchmark.report.page.studies import Study
from imread_benchmark.report.storage import layout_sentences


def layout_answers(study: Study) -> list[PageAnswer]:
    answers = []
    for panel in filter(study.decides, study.storage_panels):
        note = study.notes.get(panel.record.campaign_id)
        if note and note.layout_choices:
            answers += [_answer(study, panel, choice) for choice in note.layout_choices]
        else:
            answers += [_answer(study, part, None) for part in _by_cache(panel)]
    return answers


def _by_cache(panel: Panel) -> list[Panel]:
    """Whether the cache is warm in training is not ours to choose, where a disk has both."""
    places = {(each.disk, each.is_cold) for config in panel.configs if (each := config.on_disk)}
    if len(places) == len({disk for disk, _ in places}):
        return [panel]
    return [panel.narrowed(partial(_is_cold, cold)) for cold in (False, True)]


def _is_cold(cold: bool, config: Configuration) -> bool:
    return bool(config.on_disk and config.on_disk.is_cold) == cold


def _answer(study: Study, panel: Panel, choice: LayoutChoice | None) -> PageAnswer:
    cells, cautions = choosable(study, panel)
    cells = [cell for cell in cells if not choice or cell.config.config_id in choice.eligible]
    basis, scope = study.heading(panel), SCOPES[claim_of(panel.protocol_id) or ""]
    if len({cell.support_set_id for cell in cells}) != 1:
        cause = "No layout has all its runs and a sound decoder, or their files differ."
        return PageAnswer(basis, "No answer", [cause], cautions)
    if panel.record.repetitions == 1:
        cautions.append("One block gives no interval: nothing can be told apart.")
    selection = choose_layout(cells)
    chosen = selection.chosen.config
    headline = f"Use {Labels.of(panel.configs)(chosen)}" + (f" {choice.audience}" if choice else "")
    same = choice if choice and choice.config_id == chosen.config_id else None
    sentences = layout_sentences(selection, panel.rows)
    return PageAnswer(basis, headline, sentences, cautions, scope, steps=same.steps if same else [])
