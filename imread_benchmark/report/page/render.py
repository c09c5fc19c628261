"""Fill the template. Jinja escapes every value, so a user's text stays text."""

import shlex
from pathlib import Path

import jinja2

from imread_benchmark import __version__
from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.evidence import Evidence, load_workload, unplanned
from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.statistics import MARGIN_PERCENT
from imread_benchmark.analysis.training import worst_psnr
from imread_benchmark.artifacts.documents import Pass
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import path_text, plural, printable, size_text
from imread_benchmark.report import inspection, names
from imread_benchmark.report.exclusions import by_file
from imread_benchmark.report.page.answers import study_answers
from imread_benchmark.report.page.plots import RatioAxis, worker_curves
from imread_benchmark.report.page.reproduce import campaign_rerun
from imread_benchmark.report.page.studies import Study, load_studies
from imread_benchmark.report.storage import storage_tables
from imread_benchmark.report.tables import parts
from imread_benchmark.report.training import training_tables

_LISTED_FILES = 500


def render_page(evidence: Evidence, first_campaign_id: str | None = None) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    templates.filters |= {
        "rate": names.rate_text,
        "ratio": names.ratio_text,
        "interval": names.interval_text,
        "size": size_text,
        "plural": plural,
        "shell": shlex.join,
        "pass_rate": _pass_rate,
        "shares": inspection.shares_text,
    }
    root = evidence.root
    templates.globals |= {
        "margin": f"{MARGIN_PERCENT:g}",
        "labels": names.Labels.of,
        "subject_word": names.subject_word,
        "storage_tables": storage_tables,
        "training_tables": training_tables,
        "psnr": worst_psnr,
        "parts": parts,
        "ratio_axis": RatioAxis.of,
        "by_setting": _by_setting,
        "answers": study_answers,
        "worker_curves": worker_curves,
        "spread_rows": inspection.spread_rows,
        "workload": lambda study: load_workload(root, study.panels[0].record.dataset),
        "excluded": _excluded,
        "listed_files": _LISTED_FILES,
        "warnings": _warnings,
        "rerun": lambda record: campaign_rerun(root, record),
    }
    page = templates.get_template("page.html").render(
        studies=load_studies(evidence, first_campaign_id),
        invalid=[(path_text(each.path.name), each.cause) for each in evidence.invalid],
        unplanned=len(unplanned(evidence)),
        bundle_count=len(evidence.bundles),
        root=path_text(root.path.absolute()),
        version=__version__,
    )
    return page.encode("utf-8", "backslashreplace")


def _visible(value: object) -> object:
    """A control character could hide or reorder what follows it. Line breaks are for <pre>."""
    if type(value) is str:
        return "\n".join(map(printable, value.split("\n")))
    return value


def _pass_rate(each: Pass) -> float:
    return 1e9 * sum(each.turn_items) / sum(each.turn_nanoseconds)


def _by_setting(panel: Panel) -> list[list[Row]]:
    """The rows that share a baseline, fastest first."""
    groups: dict[str, list[Row]] = {}
    for row in sorted(panel.rows, key=lambda row: -row.cell.images_per_second):
        groups.setdefault(row.cell.config.baseline_setting, []).append(row)
    return list(groups.values())


def _excluded(study: Study) -> list[tuple[str, list[tuple[str, str, str]]]]:
    """Each file with its findings (kind, decoders, reason), the silent and fatal ones first."""
    found = [each for panel in study.panels for each in panel.record.exclusions]
    found += [each for note in study.notes.values() for each in note.unreadable]

    def who(kind: str, decoders: list[str]) -> str:
        return ", ".join(decoders) or (
            "left out" if kind == "unsuitable" else "no decoder was shown it"
        )

    return [
        (printable(path), [(kind, who(kind, names), why) for (kind, why), names in own.items()])
        for path, own in by_file(found).items()
    ]


def _warnings(study: Study) -> list[Advice]:
    found = [warning for note in study.notes.values() for warning in note.warnings]
    found += [warning for panel in study.panels for warning in panel.warnings]
    return list(dict.fromkeys(found))
