"""Group a root's panels into studies: what was measured together, on one workload and machine."""

import contextlib
from dataclasses import dataclass
from functools import cached_property

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.documents import DocumentError, read_document
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.campaign import CampaignRecord, rebuilt
from imread_benchmark.evidence.job import JobNote
from imread_benchmark.evidence.panels import Panel, by_campaign, load_panels
from imread_benchmark.evidence.reader import Evidence
from imread_benchmark.evidence.storage import load_projection
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.report.names import Labels, platform_names


@dataclass(frozen=True)
class Study:
    title: str
    panels: list[Panel]
    """The nearest to training first, then the newest."""
    notes: dict[str, JobNote]
    """By campaign ID."""
    projection: float | None
    """How many times larger the dataset is that the workload is a sample of."""

    @property
    def storage_panels(self) -> list[Panel]:
        return [panel for panel in self.panels if panel.reads_layouts and not panel.trains]

    @property
    def training_panels(self) -> list[Panel]:
        return [panel for panel in self.panels if panel.trains]

    def decides(self, panel: Panel) -> bool:
        """False for a stage that only chose what a later one measured."""
        return not any(panel.record.campaign_id in note.choosing for note in self.notes.values())

    @property
    def decoder_panels(self) -> list[Panel]:
        return [panel for panel in self.panels if not panel.reads_layouts]

    @property
    def campaigns(self) -> list[list[Panel]]:
        return by_campaign(self.panels)

    @cached_property
    def warnings(self) -> list[Advice]:
        found = [warning for note in self.notes.values() for warning in note.warnings]
        return list(dict.fromkeys(found + [w for panel in self.panels for w in panel.warnings]))

    @property
    def exclusions(self) -> list[Exclusion]:
        excluded = [file for panel in self.panels for file in panel.record.exclusions]
        return excluded + [file for note in self.notes.values() for file in note.unreadable]

    def heading(self, panel: Panel) -> str:
        sizes = {cell.item_count for cell in panel.cells}
        unit = "sample" if panel.configs[0].script else "file"
        facts = [plural(sizes.pop(), unit)] if len(sizes) == 1 else []
        facts += [plural(panel.record.repetitions, "block"), *Labels.of(panel.configs).shared]
        name = panel.protocol_id + (f", {panel.stage}-worker follow-up" if panel.stage else "")
        if sum(other.protocol_id == panel.protocol_id for other in self.panels) > 1:
            name += f" of {panel.record.experiment_name} ({panel.record.campaign_id[:8]})"
        return f"{name}: {', '.join(facts)}"


def load_studies(evidence: Evidence, first_campaign_id: str | None = None) -> list[Study]:
    """The newest first, unless a campaign is named."""
    panels = load_panels(evidence)
    panels.sort(
        key=lambda p: (p.record.campaign_id == first_campaign_id, _started(p)), reverse=True
    )
    groups: list[list[Panel]] = []
    for panel in panels:
        if group := next((g for g in groups if _belongs(panel, g)), None):
            group.append(panel)
        else:
            groups.append([panel])
    platforms = platform_names(panels)
    titles = [f"{g[0].workload_id} on {platforms[g[0].record.platform_id]}" for g in groups]
    return [
        Study(
            f"{title}, {_when(group[0])}" if titles.count(title) > 1 else title,
            sorted(group, key=lambda panel: (panel.configs[0].workers is None, panel.stage)),
            _notes(evidence, group),
            load_projection(evidence.root, group[0].record.dataset),
        )
        for title, group in zip(titles, groups, strict=True)
    ]


def _belongs(panel: Panel, group: list[Panel]) -> bool:
    def conditions(record: CampaignRecord) -> tuple[str | None, ...]:
        data = (record.dataset.package_id, record.dataset.workload_id)
        return *data, record.platform_id, record.environment_id, record.runner_id, record.label

    records = [member.record for member in (panel, *group)]
    return conditions(records[0]) == conditions(records[1]) and not rebuilt(records)


def _started(panel: Panel) -> str:
    return max((bundle.run.started_at for bundle in panel.bundles), default="")


def _when(panel: Panel) -> str:
    started = _started(panel)
    day = f"{started[:16].replace('T', ' ')} UTC" if started else "not begun"
    return f"{day} (campaign {panel.record.campaign_id[:8]})"


def _notes(evidence: Evidence, panels: list[Panel]) -> dict[str, JobNote]:
    notes = {}
    for campaign_id in dict.fromkeys(panel.record.campaign_id for panel in panels):
        with contextlib.suppress(DocumentError):
            notes[campaign_id] = read_document(JobNote, evidence.root.job(campaign_id))
    return notes
