"""`compare`: match the cells of two artifact roots. What has no match is never a pass."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.panels import Panel, load_panels
from imread_benchmark.evidence.reader import check_not_empty, check_whole, load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.gate.agreement import lost_files, other_pixels
from imread_benchmark.gate.regression import Fault, Judgement, Timing
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.measure.audit.audit_cache import make_audit_id, stored_audit
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import platform_names

_UNPAIRED = Advice(
    "unpaired",
    "This evidence is unpaired (Welch's t): the two sides did not take turns, so whatever else "
    "changed on the machine between them counts as a change of the candidate, and no interval "
    "allows for it.",
    "Before you act on a verdict, confirm it with `imread-benchmark gate`.",
)
_UNAUDITED = Advice(
    "pixels-unchecked",
    "A root lacks its audits, as one pulled from a store does, so the pixels were not compared.",
    "Copy support/audits/ too, or run `imread-benchmark gate`.",
)
_TELLING = {"lengthened", "other-load", "steal", "throttled", "swap"}


@dataclass(frozen=True)
class _Side:
    root: ArtifactRoot
    panel: Panel
    config: Configuration

    @property
    def work(self) -> tuple[object, ...]:
        """Not the adapter's code, whose change is what is in question."""
        config = self.config
        return config.choice, config.method_version, config.medium, config.accelerator

    @property
    def key(self) -> tuple[object, ...]:
        return *self.work, self.panel.record.platform_id, self.panel.record.dataset.manifest_id

    @property
    def passes(self) -> tuple[float | None, ...]:
        record, timing = self.panel.record, self.panel.record.measurement
        lengths = (timing.minimum_timed_seconds, record.dataset.logical_repeat_factor)
        return timing.warmup_passes, timing.timed_passes_per_run, timing.turn_seconds, *lengths

    @property
    def cell(self) -> Cell:
        cell = self.panel.cell(self.config)
        assert cell  # it has no gap
        return cell

    @property
    def gap(self) -> Fault | None:
        missing = [m for m in self.panel.missing_runs if m.run.config.choice == self.config.choice]
        if failed := next((run for run in missing if run.state == "failed"), None):
            return Fault("failed", f"a run failed: {failed.cause}")
        if missing:
            return Fault("not-comparable", f"it lacks {plural(len(missing), 'run')}")
        return None

    @property
    def audit(self) -> Audit | None:
        record, config = self.panel.record, self.config
        run = next(run for run in record.runs if run.config.choice == config.choice)
        conditions = (
            record.environment_id,
            record.platform_id,
            record.runner_id,
            run.environment_id,
        )
        subject = (record.dataset.manifest_id, config.decoder, config.code_digest)
        return stored_audit(self.root, make_audit_id(*subject, conditions))


def compare_roots(
    baseline: Path, candidate: Path, margin_percent: float, *, accepts_other_pixels: bool
) -> Judgement:
    old, new = _sides(baseline), _sides(candidate)
    judgement = Judgement(margin_percent, warnings=[_UNPAIRED])
    groups: dict[tuple[object, ...], tuple[list[_Side], list[_Side]]] = {}
    for index, sides in enumerate((old, new)):
        for side in sides:
            groups.setdefault(side.key, ([], []))[index].append(side)
    matches = [match for group in groups.values() for match in _split_by_plan(*group)]
    subjects = _subjects([(before or after)[0] for before, after in matches])
    for subject, (before, after) in zip(subjects, matches, strict=True):
        judgement.found[subject] = _unmatched(before, after, old, new) or _compare(
            before[0], after[0], judgement, accepts_other_pixels=accepts_other_pixels
        )
    judgement.warnings = list(dict.fromkeys(judgement.warnings))
    judgement.differences = list(dict.fromkeys(judgement.differences))
    return judgement


def _sides(path: Path) -> list[_Side]:
    evidence = load_root(ArtifactRoot(path))
    check_not_empty(evidence)
    check_whole(evidence)
    panels = load_panels(evidence)
    return [_Side(evidence.root, panel, config) for panel in panels for config in panel.configs]


def _split_by_plan(old: list[_Side], new: list[_Side]) -> list[tuple[list[_Side], list[_Side]]]:
    """Only where a root has measured one thing in several campaigns."""
    if not (old[1:] or new[1:]):
        return [(old, new)]
    return [
        (_of_plan(old, plan_id), _of_plan(new, plan_id))
        for plan_id in dict.fromkeys(side.panel.record.plan_id for side in old + new)
    ]


def _of_plan(sides: list[_Side], plan_id: str) -> list[_Side]:
    return [side for side in sides if side.panel.record.plan_id == plan_id]


def _subjects(sides: list[_Side]) -> list[str]:
    """Each as short as tells it from the others."""
    platforms = platform_names(side.panel for side in sides)
    records, names = [side.panel.record for side in sides], [str(side.config) for side in sides]
    details = [
        [f", {record.dataset.workload_id} {record.dataset.manifest_id[:8]}" for record in records],
        [f", campaign {record.campaign_id[:8]}" for record in records],
    ]
    if len(platforms) > 1:
        details.insert(0, [f", on {platforms[record.platform_id]}" for record in records])
    for endings in details:
        uses = Counter(names)
        names = [n + end if uses[n] > 1 else n for n, end in zip(names, endings, strict=True)]
    return names


def _unmatched(
    before: list[_Side], after: list[_Side], old: list[_Side], new: list[_Side]
) -> Fault | None:
    for name, found, every in (("baseline", before, old), ("candidate", after, new)):
        if found[1:]:
            cause = f"the {name} holds {len(found)} campaigns of it: give each a root of its own"
            return Fault("not-comparable", cause)
        if not found:
            lone = (before or after)[0]
            like = [side.panel.record for side in every if side.work == lone.work]
            here = [other for other in like if other.platform_id == lone.panel.record.platform_id]
            how = "on other images or by another plan" if here else "on another platform"
            cause = f"has it only {how}" if like else "did not measure it"
            return Fault("not-comparable", f"the {name} {cause}")
    return None


def _compare(
    old: _Side, new: _Side, judgement: Judgement, *, accepts_other_pixels: bool
) -> Timing | Fault:
    before, after, decoder = old.panel.record, new.panel.record, new.config.decoder
    if gap := old.gap:
        return Fault("not-comparable", f"in the baseline, {gap.cause}")
    if fault := lost_files(after.exclusions, decoder, before.exclusions, decoder) or new.gap:
        return fault
    first, second = old.cell, new.cell
    if first.blocks[0].samples == second.blocks[0].samples:
        return Fault("not-comparable", "both roots hold the very same runs")
    judgement.note_differences(first.blocks[0].run.environment, second.blocks[0].run.environment)
    changes = {
        "the measuring code": before.runner_id != after.runner_id,
        "the schedule": before.measurement.schedule != after.measurement.schedule,
        "forked or executed runs": before.start != after.start,
        "the warm-up, or the passes and their length": old.passes != new.passes,
        "the host": old.panel.hosts != new.panel.hosts,
        f"the code of {decoder}": old.config.code_digest != new.config.code_digest,
        "the code of the model": old.config.model_digest != new.config.model_digest,
    }
    judgement.differences += [name for name, differs in changes.items() if differs]
    judgement.warnings += [w for s in (old, new) for w in s.panel.warnings if w.kind in _TELLING]
    if new.config.decodes and not accepts_other_pixels:
        if not ((audit := new.audit) and (audit_before := old.audit)):
            judgement.warnings.append(_UNAUDITED)
        elif fault := other_pixels(audit, audit_before, {}):
            return fault
    if first.support_set_id != second.support_set_id:
        counts = f"{first.item_count:,} and {second.item_count:,}"
        return Fault("not-comparable", f"they were timed on other sets of files ({counts})")
    return Timing(first, second, second.unpaired_ratio_to(first))
