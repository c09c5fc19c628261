"""Fill the template. Jinja escapes every value, so a user's text stays text."""

import shlex
from pathlib import Path

import jinja2

from imread_benchmark import __version__
from imread_benchmark.core.text import path_text, plural, printable, size_text
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.documents import Pass
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.reader import Evidence, load_workload, unplanned
from imread_benchmark.evidence.statistics import MARGIN_PERCENT
from imread_benchmark.evidence.support_set import by_file
from imread_benchmark.evidence.sweep import sweeps
from imread_benchmark.evidence.training import worst_psnr
from imread_benchmark.report import inspection, names
from imread_benchmark.report.charts import Line, LineChart, Point, rate_point, ratio_dot
from imread_benchmark.report.figures import draw_ratio_rows, draw_small_plots
from imread_benchmark.report.page.answers import study_answers
from imread_benchmark.report.page.reproduce import campaign_rerun
from imread_benchmark.report.page.studies import load_studies
from imread_benchmark.report.storage import storage_tables
from imread_benchmark.report.tables import parts
from imread_benchmark.report.training import training_tables

_LISTED_FILES = 500


def templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    found.filters |= {
        "rate": names.rate_text,
        "ratio": names.ratio_text,
        "interval": names.interval_text,
        "size": size_text,
        "printable": printable,
        "plural": plural,
        "shell": shlex.join,
        "pass_rate": _pass_rate,
        "shares": inspection.shares_text,
    }
    return found


def render_page(evidence: Evidence, first_campaign_id: str | None = None, lead: str = "") -> bytes:
    """`lead` is HTML that answers by itself. The runs are then an appendix."""
    root, environment = evidence.root, templates()
    environment.globals |= {
        "margin": f"{MARGIN_PERCENT:g}",
        "labels": names.Labels.of,
        "subject_word": names.subject_word,
        "storage_tables": storage_tables,
        "training_tables": training_tables,
        "psnr": worst_psnr,
        "blocks_text": names.blocks_text,
        "parts": parts,
        "ratio_plots": _ratio_plots,
        "by_setting": _by_setting,
        "answers": study_answers,
        "worker_curves": lambda study: [(p, c) for p in study.panels if (c := _worker_curves(p))],
        "spread_rows": inspection.spread_rows,
        "workload": lambda study: load_workload(root, study.panels[0].record.dataset),
        "by_file": by_file,
        "listed_files": _LISTED_FILES,
        "rerun": lambda record: campaign_rerun(root, record),
    }
    page = environment.get_template("page.html").render(
        lead=lead,
        studies=load_studies(evidence, first_campaign_id),
        invalid=[(path_text(bad.path.name), bad.cause) for bad in evidence.invalid],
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


def _pass_rate(timed: Pass) -> float:
    return 1e9 * sum(timed.turn_items) / sum(timed.turn_nanoseconds)


def _by_setting(panel: Panel) -> list[list[Row]]:
    """The rows that share a baseline, fastest first."""
    rows = sorted(panel.rows, key=lambda row: -row.cell.images_per_second)
    return list(group_by(rows, lambda row: row.cell.config.baseline_key).values())


def _ratio_plots(panel: Panel) -> tuple[str, dict[str, str]]:
    """The SVG of the axis, and of each row by its configuration's ID."""
    axis, *plots = draw_ratio_rows([ratio_dot(row) for row in panel.rows], MARGIN_PERCENT)
    return axis, {cell.config.config_id: svg for cell, svg in zip(panel.cells, plots, strict=True)}


def _worker_curves(panel: Panel) -> list[tuple[str, str, str]]:
    """A title, a description and an SVG for each decoder. One plot could not keep fifteen apart."""
    counts = sorted({config.workers or 0 for config in panel.configs})
    if panel.trains or len(counts) < 2 or not panel.cells:
        return []
    baselines = {r.cell.config.config_id: r.baseline for r in panel.rows if r.baseline and r.ratio}
    missing = {absent.run.config.config_id for absent in panel.missing_runs}
    label = names.Labels.of((sweep[-1] for sweep in sweeps(panel.configs)), workers=False)
    plots, descriptions = [], []
    for sweep in sweeps(panel.configs):
        points, baseline, rates = [], [], []
        for config in sweep:
            x = counts.index(config.workers or 0)
            points.append(rate_point(x, panel, config))
            if base := baselines.get(config.config_id):
                baseline.append(Point(x, base.images_per_second))
            if cell := panel.cell(config):
                rates.append(f"{names.rate_text(cell.images_per_second)} with {config.workers}")
        mark = " (some runs are missing)" if missing & {c.config_id for c in sweep} else ""
        plots.append((label(sweep[-1]) + mark, [Line("", points), Line("", baseline)]))
        descriptions.append(f"Images a second, by workers: {', '.join(rates) or 'no runs'}")
    ticks: dict[float, str] = {x: str(count) for x, count in enumerate(counts)}
    drawn = draw_small_plots(LineChart(plots, "workers", "", "", ticks))
    return list(zip((title for title, _ in plots), descriptions, drawn, strict=True))
