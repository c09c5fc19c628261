"""Select a spec's evidence, and refuse what no table may be made of."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.campaign import rebuilt
from imread_benchmark.evidence.cells import Row, find_baselines, make_rows
from imread_benchmark.evidence.claims import check_claims
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.panels import Panel, load_panels
from imread_benchmark.evidence.reader import Evidence, check_whole
from imread_benchmark.paper.filters import MACHINE_FIELDS, field_text, is_hash, matches
from imread_benchmark.paper.spec import Spec
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import decoder_text, platform_names

_LISTED = 5
# What tells two campaigns apart, the plainest first.
_CAMPAIGN_FIELDS = (
    "experiment_name",
    "dataset.package_id",
    "environment.environment_id",
    "runner.runner_id",
    "label",
    "measurement.schedule",
    "start",
    "support_set_id",
    "plan_id",
    "campaign_id",
)


@dataclass(frozen=True)
class Selection:
    spec: Spec
    evidence: Evidence
    panels: list[Panel]

    @cached_property
    def platforms(self) -> dict[str, str]:
        return platform_names(self.panels)

    @property
    def protocols(self) -> list[str]:
        return sorted({panel.protocol_id for panel in self.panels})

    @property
    def margin(self) -> float:
        return self.spec.file.practical_margin_percent

    def title(self, panel: Panel) -> tuple[str, str]:
        return self.platforms[panel.record.platform_id], panel.workload_id

    def place(self, panel: Panel) -> str:
        return ", ".join(reversed(self.title(panel)))

    def of_protocol(self, protocol_id: str) -> list[Panel]:
        return [panel for panel in self.panels if panel.protocol_id == protocol_id]

    def first_stages(self, protocol_id: str | None = None) -> list[Panel]:
        return [p for p in self.panels if not p.stage and protocol_id in (None, p.protocol_id)]

    def baseline_decoder(self, panel: Panel) -> tuple[str, int | None]:
        named = {"baseline", "baseline_threads"} & self.spec.file.model_fields_set
        return self.spec.baseline if named else panel.baseline_decoder

    def rows(self, panel: Panel) -> dict[str, Row]:
        """By configuration ID, with the spec's baseline."""
        rows = make_rows(panel.cells, self.baseline_decoder(panel), panel.record.repetitions)
        return {row.cell.config.config_id: row for row in rows}

    def check_baseline(self, panel: Panel) -> None:
        (platform, workload), (name, threads) = self.title(panel), self.baseline_decoder(panel)
        if len(find_baselines(panel.configs, (name, threads))) == len(panel.configs):
            return
        name = f"the layout files read by {name}" if panel.reads_layouts else name
        has = "; ".join(dict.fromkeys(map(decoder_text, panel.configs)))
        raise self.spec.error(
            "baseline",
            f"the baseline, {name} with {threads or 'default'} threads, is not in the selection "
            f"for {workload} on {platform}",
            f"let it pass the filters, or set baseline and baseline_threads to one of: {has}",
        )

    def check_alike(self, where: str, panels: Iterable[Panel], fields: Iterable[str]) -> None:
        """Refuse panels that differ in any of these fields, and name a filter to choose by."""
        panels = list(panels)
        values = {
            name: sorted({field_text(name, p, config) for p in panels for config in p.configs})
            for name in fields
        }
        if differing := {name: texts for name, texts in values.items() if texts[1:]}:
            causes = [f"{name} ({_listed(texts)})" for name, texts in differing.items()]
            name, texts = next(iter(differing.items()))
            raise BenchmarkError(
                f"{self.spec.source.path}: unlike evidence in {where}: it differs in "
                + "; ".join(causes[:4]),
                f"choose one with a filter, such as {name}: {json.dumps(_short(texts[0]))}",
            )
        selected = {config.decoder for panel in panels for config in panel.configs}
        if names := [name for name in rebuilt(p.record for p in panels) if name in selected]:
            raise BenchmarkError(
                f"{self.spec.source.path}: unlike evidence in {where}: it differs in the "
                f"environment or the code of {_listed(names)}",
                "filter config.decoder to the others, or measure again with one version",
            )


def select(spec: Spec, evidence: Evidence) -> Selection:
    check_whole(evidence)
    everything = load_panels(evidence)
    narrowed = (panel.narrowed(partial(_selected, spec, panel)) for panel in everything)
    selection = Selection(spec, evidence, [panel for panel in narrowed if panel.configs])
    counts = Counter[str]()
    for panel in selection.panels:
        counts[panel.protocol_id] += len(panel.bundles)
    _check_filters(spec, evidence, everything, selection.panels)
    if not counts.total():
        message = f"the selection is empty: no bundle of {evidence.root.path} passes the filters"
        raise spec.error("filters", message, "loosen them, or give another --artifact-root")
    try:
        check_claims(spec.claims, counts)
    except InputError as error:
        raise spec.error("claim_scope", error.message, error.fix) from None
    _check_one_campaign_a_cell(selection)
    if not spec.file.accept_missing_blocks:
        _check_complete(selection)
    return selection


def _selected(spec: Spec, panel: Panel, config: Configuration) -> bool:
    return all(
        any(matches(name, typed, actual) for typed in values)
        for name, values in spec.file.filters.items()
        # Without a bundle the machine is unknown, and that must not hide that its runs are missing.
        if panel.platform or name not in MACHINE_FIELDS
        for actual in [field_text(name, panel, config)]
    )


def _check_filters(
    spec: Spec, evidence: Evidence, everything: list[Panel], selected: list[Panel]
) -> None:
    """A mistyped value in a list would otherwise silently drop its row."""
    for name, values in spec.file.filters.items():
        present = sorted({field_text(name, p, c) for p in everything for c in p.configs})
        for typed in values:
            if present and not any(matches(name, typed, actual) for actual in present):
                state = "" if selected else "the selection is empty: "
                message = f"{state}no run in {evidence.root.path} has the {name} '{typed}'"
                raise spec.error(name, message, f"it has: {_listed(present, 20)}")


def _check_one_campaign_a_cell(selection: Selection) -> None:
    """Each place in a table takes one campaign. A follow-up stage is a place of its own."""

    def place(panel: Panel) -> tuple[object, ...]:
        stage = (panel.stage, panel.record.runs[0].support_set_id, panel.configs[0].settings_key)
        return panel.record.platform_id, panel.workload_id, panel.protocol_id, panel.stage and stage

    for first, *others in group_by(selection.panels, place).values():
        if others:
            platform, workload = selection.title(first)
            where = f"one cell ({first.protocol_id} on {workload} and {platform})"
            selection.check_alike(where, [first, *others], _CAMPAIGN_FIELDS)


def _check_complete(selection: Selection) -> None:
    missing: dict[str, list[int]] = defaultdict(list)
    for panel in selection.panels:
        platform, workload = selection.title(panel)
        for absent in panel.missing_runs:
            missing[f"{absent.run.config} on {workload} and {platform}"].append(absent.run.block)
    if missing:
        lines = [f"{key}: block {', '.join(map(str, blocks))}" for key, blocks in missing.items()]
        if lines[_LISTED:]:
            lines[_LISTED:] = [f"and {plural(len(lines) - _LISTED, 'more configuration')}"]
        count = plural(sum(map(len, missing.values())), "planned run")
        raise BenchmarkError(
            "\n    ".join([f"{selection.evidence.root.path}: missing blocks, {count}:", *lines]),
            "finish the campaign, or set accept_missing_blocks: true: the tables then show them",
        )


def _short(text: str) -> str:
    return text[:12] if is_hash(text) else text


def _listed(texts: list[str], most: int = _LISTED) -> str:
    return ", ".join(map(_short, texts[:most])) + (", ..." if texts[most:] else "")
