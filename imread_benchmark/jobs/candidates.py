"""Audit the decoders for a job, and set aside those that would spoil it for the others."""

from dataclasses import dataclass, field

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import REFERENCE, decoder_names, load_adapters
from imread_benchmark.evidence.support_set import Exclusion, distrusted
from imread_benchmark.jobs.plan_parts import START_SECONDS
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.measure.audit.sets import accepted, check_reference, exclusions, shortfall
from imread_benchmark.measure.session import Session
from imread_benchmark.plans.expansion import configuration
from imread_benchmark.plans.protocols.registry import DECODE_MEMORY


@dataclass
class Candidates:
    names: list[str]
    """The decoders to measure."""
    audits: dict[str, Audit] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    excluded: list[Exclusion] = field(default_factory=list)
    distrusted: dict[str, str] = field(default_factory=dict)
    """Those that are measured but never recommended, and why."""
    warnings: list[Advice] = field(default_factory=list)

    def drop(self, name: str, cause: str, advice: str | None) -> None:
        self.names = [other for other in self.names if other != name]
        self.set_aside[name] = cause
        if advice:
            self.warnings.append(Advice("set-aside", f"{name} was set aside: {cause}.", advice))

    def recipes(self, name: str) -> tuple[str | None, str]:
        """A decoder's source code, and that of the reference to fall back on."""
        return self.audits[name].recipe, self.audits[REFERENCE].recipe or ""


def find_candidates(named: list[str], session: Session, workload: Workload) -> Candidates:
    """With no decoder named, every one is tried, and those not installed share one warning."""
    preflight = session.preflight(workload.size)
    names = sorted({REFERENCE, *(named or decoder_names())})
    found = Candidates(names)
    for name, error in load_adapters(names)[1].items():
        found.drop(name, error.message, f"To measure it, {error.fix}.")
    for name in found.names:
        if obstacle := preflight.obstacle(configuration(DECODE_MEMORY.name, name)):
            if name == REFERENCE:
                raise BenchmarkError(f"decoding the sample {obstacle.message}", obstacle.fix)
            found.drop(name, f"it {obstacle.message}", f"To measure it, {obstacle.fix}.")
    found.audits = session.audit(workload, found.names, START_SECONDS, preflight)
    check_reference(workload, found.audits)
    absent = []
    for name in found.names:
        if defect := found.audits[name].defect:
            advice: str | None = f"To measure it: {defect.fix}"
            if defect.kind == "unavailable" and name in session.environment.doubtful and not named:
                absent.append(name)
                advice = None
            found.drop(name, f"it {defect.cause}", advice)
        elif cause := shortfall(workload, found.audits, name):
            lacks_format = 2 * len(found.audits[name].items("other-format")) > len(workload.items)
            advice = (
                None if lacks_format and name not in named else "It does not suit these images."
            )
            found.drop(name, f"it {cause}", advice)
    if not found.names:
        causes = "; ".join(f"{name}: {cause}" for name, cause in found.set_aside.items())
        raise InputError(f"no decoder reads these images ({causes})", "see `list-decoders`")
    if absent:
        message = f"Not installed, or not working, so not measured: {', '.join(absent)}."
        advice = "`imread-benchmark list-decoders` says how to get each."
        found.warnings.append(Advice("not-installed", message, advice))
    _keep_half_the_files(found, workload)
    found.excluded = exclusions(workload, found.audits, found.names)
    found.distrusted = distrusted(found.excluded)
    for name in found.names:
        if cause := found.distrusted.get(name):
            message = f"{name} is never recommended here: it {cause}."
            found.warnings.append(Advice("untrusted", message, "No fallback can catch that."))
    return found


def _keep_half_the_files(found: Candidates, workload: Workload) -> None:
    """Decoders that each fail on less than half may still leave nothing between them."""

    def count(names: list[str]) -> int:
        survivors = accepted(found.audits, names)
        return sum(entry.item_id in survivors for entry in workload.entries)

    readable = count([])
    while 2 * count(found.names) < readable:
        worst = min(found.names, key=lambda name: count([name]))
        cause = (
            f"it cannot read {readable - count([worst])} of {readable} files, and with it the "
            "decoders would have under half in common"
        )
        found.drop(worst, cause, f"To measure it beside Pillow alone, give --decoder {worst}.")
