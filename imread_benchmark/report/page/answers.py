"""What the page says first: for each study, which decoder and how many workers."""

from dataclasses import dataclass, field
from functools import partial

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.claims import SCOPES, claim_of
from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.selection import distrusted
from imread_benchmark.analysis.sweep import sweeps
from imread_benchmark.analysis.training import is_faithful
from imread_benchmark.artifacts.job import Step
from imread_benchmark.core.text import plural
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import decoder_text
from imread_benchmark.report.page.studies import Study
from imread_benchmark.report.verdict import choose_decoder

_CAUTIONS = ("demonstration", "reader-fails")


@dataclass(frozen=True)
class PageAnswer:
    basis: str
    headline: str
    sentences: list[str]
    cautions: list[str] = field(default_factory=list)
    scope: str = ""
    python: str | None = None
    steps: list[Step] = field(default_factory=list)


def study_answers(study: Study) -> list[PageAnswer]:
    """A DataLoader's, where there is one: decoding alone may rank the decoders otherwise."""
    every = study.decoder_panels
    panels = [panel for panel in every if panel.protocol_id == every[0].protocol_id]
    first = [panel for panel in panels if not panel.stage] or panels
    later = [_follow_up(panel) for panel in panels if panel.stage and not first[0].stage]
    # A crop changes what is delivered, so it is the user's to choose, not ours to win by.
    return [
        _answer(study, panel.narrowed(partial(_has_crop, crop)), later)
        for panel in first
        for crop in dict.fromkeys(_crop(config) for config in panel.configs)
    ]


def _has_crop(crop: object, config: Configuration) -> bool:
    return _crop(config) == crop


def _crop(config: Configuration) -> int | None:
    return config.pipeline.crop if config.pipeline else None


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


def choosable(study: Study, panel: Panel) -> tuple[list[Cell], list[str]]:
    """The cells that may be recommended, and what an answer from them must caution."""
    note = study.notes.get(panel.record.campaign_id)
    # By the study: a DataLoader's campaign pins its files, and so meets none of the bad ones.
    barred = distrusted(each for other in study.panels for each in other.record.exclusions)
    decoders = {config.decoder for config in panel.configs}
    if panel.reads_layouts and not panel.trains and len(decoders) == 1:
        barred = set()  # the choice is of a layout alone
    whole = [row.cell for row in panel.rows if row.is_whole]
    cells = [cell for cell in whole if cell.config.decoder not in barred]
    cells = list(filter(is_faithful, cells))
    cautions = [w.message for w in (note.warnings if note else []) if w.kind in _CAUTIONS]
    if lacking := len(panel.configs) - len(whole):
        cautions.append(
            f"Runs are missing for {lacking} of {plural(len(panel.configs), 'configuration')}. "
            "Those cannot be chosen, and one of them may be the fastest."
        )
    if names := ", ".join(sorted(barred & decoders)):
        cautions.append(f"Never recommended, for wrong pixels or a crash: {names}.")
    cautions += [each.message for each in panel.warnings if each.kind == "measured-apart"]
    if panel.lengthened:
        cautions.append("The campaign was lengthened after it began, so this may be too sure.")
    return cells, cautions


def _answer(study: Study, panel: Panel, follow_ups: list[str]) -> PageAnswer:
    basis, record = study.heading(panel), panel.record
    note, (cells, cautions) = study.notes.get(record.campaign_id), choosable(study, panel)
    if not cells:
        return PageAnswer(basis, "No answer", ["No sound decoder has all its runs."], cautions)
    if len({cell.support_set_id for cell in cells}) > 1:
        cause = "The decoders were timed on different files, so they cannot be ranked."
        return PageAnswer(basis, "No answer", [cause], cautions)
    choice = choose_decoder(panel.rows, cells, note.unmeasured_ties if note else [])
    is_noted = note and note.recommended_config_id == choice.selection.chosen.config.config_id
    return PageAnswer(
        basis,
        choice.no_verdict or f"Use {choice.name}",
        choice.sentences + follow_ups,
        cautions,
        SCOPES.get(claim_of(panel.protocol_id) or "", ""),
        note.python if note and is_noted else None,
    )
