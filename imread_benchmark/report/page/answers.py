"""What the page says first: the verdicts that each study's bundles give, with their cautions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.job import JobNote, LayoutChoice
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.selection import choosable
from imread_benchmark.evidence.storage import lossy_candidates
from imread_benchmark.evidence.support_set import distrusted
from imread_benchmark.evidence.sweep import sweeps
from imread_benchmark.evidence.training import pipeline_results
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import decoder_text
from imread_benchmark.report.page.studies import Study
from imread_benchmark.report.storage import IF_LOSSY, layout_verdict
from imread_benchmark.report.training import training_verdict
from imread_benchmark.report.verdict import Verdict, decoder_verdict

_CAUTIONS = ("demonstration", "reader-fails")


class PageAnswer(NamedTuple):
    verdict: Verdict
    basis: str
    cautions: list[str]


def study_answers(study: Study) -> Iterator[PageAnswer]:
    """The nearest to training first."""
    for panel in filter(study.decides, study.training_panels):
        yield from _training_answers(study, panel)
    for panel in filter(study.decides, study.storage_panels):
        note = study.notes.get(panel.record.campaign_id)
        if note and note.layout_choices:
            yield from _layout_answers(study, panel, note.layout_choices)
        else:
            for part in _by_cache(panel):
                yield from _layout_answers(study, part, [None])
    # A DataLoader's answer, where there is one: decoding alone may rank the decoders otherwise.
    every = [panel for panel in study.decoder_panels if not panel.configs[0].script]
    panels = [panel for panel in every if panel.protocol_id == every[0].protocol_id]
    first = [panel for panel in panels if not panel.stage] or panels
    later = [_follow_up(panel) for panel in panels if panel.stage and not first[0].stage]
    for panel in first:
        # A crop changes what is delivered, so it is the user's to choose, not ours to win by.
        crops = dict.fromkeys(map(_crop, panel.configs))
        yield from (_decoder_answer(study, _where(panel, _crop, crop), later) for crop in crops)


def _where(panel: Panel, setting: Callable[[Configuration], object], value: object) -> Panel:
    return panel.narrowed(lambda config: setting(config) == value)


def _crop(config: Configuration) -> int | None:
    return config.pipeline.crop if config.pipeline else None


def _is_cold(config: Configuration) -> bool:
    return bool(config.on_disk and config.on_disk.is_cold)


def _by_cache(panel: Panel) -> list[Panel]:
    """Whether the cache is warm in training is not ours to choose, where a disk has both."""
    places = {(c.on_disk.disk, c.on_disk.is_cold) for c in panel.configs if c.on_disk}
    if len(places) == len({disk for disk, _ in places}):
        return [panel]
    return [_where(panel, _is_cold, cold) for cold in (False, True)]


def _follow_up(panel: Panel) -> str:
    """It measured only some decoders, so it adds to the answer and gives none of its own."""
    gaining = [
        decoder_text(after.config)
        for row in sweeps(panel.configs)
        if (before := panel.cell(row[0])) and (after := panel.cell(row[-1])) and row[1:]
        if (ratio := after.ratio_to(before)) and ratio.verdict() == "faster"
    ]
    said = f"were faster still for {'; '.join(gaining)}" if gaining else "showed no proven gain"
    which = "an unfinished" if panel.missing_runs else "a"
    return f"In {which} follow-up, {panel.stage} workers {said}."


def _choices(study: Study, panel: Panel) -> tuple[list[Cell], list[str]]:
    """The cells that may be recommended, and what an answer from them must caution."""
    note = study.notes.get(panel.record.campaign_id)
    decoders = {config.decoder for config in panel.configs}
    # By the study: a DataLoader's campaign pins its files, and so meets none of the bad ones.
    barred = decoders & set(
        distrusted(e for other in study.panels for e in other.record.exclusions)
    )
    if panel.reads_layouts and not panel.trains and len(decoders) == 1:
        barred = set()  # the choice is of a layout alone
    cautions = [w.message for w in (note.warnings if note else []) if w.kind in _CAUTIONS]
    if lacking := len(panel.configs) - sum(not row.lacks_runs for row in panel.rows):
        cautions.append(
            f"Runs are missing for {lacking} of {plural(len(panel.configs), 'configuration')}. "
            "Those cannot be chosen, and one of them may be the fastest."
        )
    if names := ", ".join(sorted(barred)):
        cautions.append(f"Never recommended, for wrong pixels or a crash: {names}.")
    cautions += [w.message for w in panel.warnings if w.kind == "measured-apart"]
    if panel.lengthened:
        cautions.append("The campaign was lengthened after it began, so this may be too sure.")
    return choosable(panel.rows, barred), cautions


def _with_python(verdict: Verdict, note: JobNote | None) -> Verdict:
    """The job's code, if these bundles still lead to the choice that it was written for."""
    if note and verdict.chosen and verdict.chosen.config_id == note.recommended_config_id:
        return replace(verdict, python=note.python)
    return verdict


def _decoder_answer(study: Study, panel: Panel, follow_ups: list[str]) -> PageAnswer:
    note, (cells, cautions) = study.notes.get(panel.record.campaign_id), _choices(study, panel)
    if not cells:
        verdict = Verdict("No answer", ["No sound decoder has all its runs."])
    elif len({cell.support_set_id for cell in cells}) > 1:
        cause = "The decoders were timed on different files, so they cannot be ranked."
        verdict = Verdict("No answer", [cause])
    else:
        verdict = decoder_verdict(panel.rows, cells, note.unmeasured_ties if note else [])
        verdict = replace(verdict, sentences=verdict.sentences + follow_ups)
    return PageAnswer(_with_python(verdict, note), study.heading(panel), cautions)


def _layout_answers(
    study: Study, panel: Panel, choices: Sequence[LayoutChoice | None]
) -> Iterator[PageAnswer]:
    """A resized copy is advised only after a lossless layout."""
    cells = _choices(study, panel)[0]
    lossless = [cell for cell in cells if not cell.config.is_lossy]
    first = _layout_answer(study, panel, lossless, choices[0])
    yield first
    selection = first.verdict.selection
    copies = lossy_candidates(cells, selection.chosen, panel.rows) if selection else []
    if copies and not choices[0]:
        yield _layout_answer(study, panel, copies, None)
    for choice in filter(None, choices[1:]):
        if choice.audience != IF_LOSSY:
            yield _layout_answer(study, panel, lossless, choice)
        elif selection:
            yield _layout_answer(study, panel, cells, choice)


def _layout_answer(
    study: Study, panel: Panel, cells: list[Cell], choice: LayoutChoice | None
) -> PageAnswer:
    cautions = _choices(study, panel)[1]
    cells = [cell for cell in cells if not choice or cell.config.config_id in choice.eligible]
    if len({cell.support_set_id for cell in cells}) != 1:
        cause = "No layout has all its runs and a sound decoder, or their files differ."
        return PageAnswer(Verdict("No answer", [cause]), study.heading(panel), cautions)
    if panel.record.repetitions == 1:
        cautions.append("One block gives no interval: nothing can be told apart.")
    verdict = layout_verdict(panel.rows, cells, choice.audience if choice else None)
    if choice and verdict.chosen and choice.config_id == verdict.chosen.config_id:
        verdict = replace(verdict, steps=choice.steps)
    return PageAnswer(verdict, study.heading(panel), cautions)


def _training_answers(study: Study, panel: Panel) -> list[PageAnswer]:
    """About the pipelines that a note names, or else the fastest at each batch size."""
    note, (cells, cautions) = study.notes.get(panel.record.campaign_id), _choices(study, panel)
    results = {result.cell.config.config_id: result for result in pipeline_results(panel.rows)}
    if note and note.training:
        named = (results.get(name or "") for name in (note.training.present, note.training.rival))
        verdicts = [_with_python(training_verdict(one), note) for one in named if one]
    else:
        cells = [cell for cell in cells if cell.config.config_id in results]
        cells.sort(key=lambda cell: cell.images_per_second)
        fastest = {cell.config.baseline_key: results[cell.config.config_id] for cell in cells}
        if len(cells) > len(fastest):
            cautions.append(
                "This pipeline was the fastest of these very blocks, which flatters it."
            )
        verdicts = [training_verdict(result) for result in fastest.values()]
    verdicts = verdicts or [Verdict("No answer", ["No sound pipeline has all its runs."])]
    return [PageAnswer(verdict, study.heading(panel), cautions) for verdict in verdicts]
