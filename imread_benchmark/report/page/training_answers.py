"""What the page says first about training: whether it waits for data, and what mends that."""

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.claims import SCOPES, claim_of
from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.training import Finding, PipelineResult
from imread_benchmark.report.page.answers import PageAnswer, choosable
from imread_benchmark.report.page.studies import Study
from imread_benchmark.report.training import finding_sentences, headline


def training_answers(study: Study) -> list[PageAnswer]:
    panels = filter(study.decides, study.training_panels)
    return [answer for panel in panels for answer in _answers(study, panel)]


def _answers(study: Study, panel: Panel) -> list[PageAnswer]:
    """A job's own; or for another plan, about its fastest pipeline at each batch size."""
    cells, cautions = choosable(study, panel)
    basis, scope = study.heading(panel), SCOPES[claim_of(panel.protocol_id) or ""]
    note = study.notes.get(panel.record.campaign_id)
    standings = {
        row.cell.config.config_id: PipelineResult(row.cell, row.baseline)
        for row in panel.rows
        if not row.cell.config.is_ceiling and row.is_whole
        if note or any(row.cell is cell for cell in cells)
    }
    if note:
        if not (job := note.training) or job.present not in standings:
            return [PageAnswer(basis, "No answer", ["The runs that it needs failed."], cautions)]
        finding = Finding(standings[job.present], standings.get(job.rival or ""))
        chosen = finding.recommended and finding.recommended.cell.config.config_id
        python = note.python if chosen == note.recommended_config_id else None
        job = job.model_copy(update={"is_complete": job.is_complete and not panel.missing_runs})
        sentences = finding_sentences(finding, job)
        return [PageAnswer(basis, headline(finding), sentences, cautions, scope, python)]
    fastest: dict[str, Cell] = {}
    for own in sorted(standings.values(), key=lambda own: own.cell.images_per_second):
        fastest[own.cell.config.baseline_setting] = own.cell
    lucky = ["This pipeline was the fastest of these very blocks, which flatters it."]
    cautions += lucky * (len(standings) > len(fastest))
    findings = [Finding(standings[cell.config.config_id]) for cell in fastest.values()]
    return [
        PageAnswer(basis, headline(each), finding_sentences(each), cautions, scope)
        for each in findings
    ] or [PageAnswer(basis, "No answer", ["No sound pipeline has all its runs."], cautions)]
