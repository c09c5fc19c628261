"""Audit the decoders for a job, and set aside those that would spoil it for the others."""

from dataclasses import dataclass, field

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import REFERENCE, decoder_names, load_adapters
from imread_benchmark.execution.bench import Bench
from imread_benchmark.execution.preflight import Preflight
from imread_benchmark.plans.expansion import configuration
from imread_benchmark.protocols.registry import DECODE_MEMORY
from imread_benchmark.support.audit import Audit
from imread_benchmark.support.sets import accepted, check_reference, shortfall
from imread_benchmark.workflows.calls import START_SECONDS


@dataclass
class Candidates:
    names: list[str]
    """The decoders to measure."""
    audits: dict[str, Audit] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    warnings: list[Advice] = field(default_factory=list)

    def drop(self, name: str, cause: str, advice: str | None) -> None:
        self.names = [other for other in self.names if other != name]
        self.set_aside[name] = cause
        if advice:
            self.warnings.append(Advice("set-aside", f"{name} was set aside: {cause}.", advice))

    def distrust(self, name: str) -> str | None:
        """Why a decoder may be measured but never recommended."""
        audit = self.audits[name]
        if wrong := audit.items("wrong-pixels"):
            return f"gives wrong pixels, with no error, for {plural(len(wrong), 'file')}"
        if crashed := audit.items("crashed"):
            return f"crashes or hangs on {plural(len(crashed), 'file')}"
        return None


def find_candidates(
    named: list[str], bench: Bench, workload: Workload, preflight: Preflight
) -> Candidates:
    """With no decoder named, every one is tried, and those not installed share one warning."""
    names = sorted({REFERENCE, *(named or decoder_names())})
    found = Candidates(names)
    for name, error in load_adapters(names)[1].items():
        found.drop(name, error.message, f"To measure it, {error.fix}.")
    for name in found.names:
        if obstacle := preflight.obstacle(configuration(DECODE_MEMORY.name, name)):
            if name == REFERENCE:
                raise BenchmarkError(f"decoding the sample {obstacle.message}", obstacle.fix)
            found.drop(name, f"it {obstacle.message}", f"To measure it, {obstacle.fix}.")
    found.audits = bench.audit(workload, found.names, START_SECONDS, preflight)
    check_reference(workload, found.audits)
    absent = []
    for name in found.names:
        if defect := found.audits[name].defect:
            unfound = defect.kind == "unavailable" and name in bench.environment.doubtful
            optional = unfound and not named
            absent += [name] if optional else []
            advice = None if optional else f"To measure it: {defect.fix}"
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
    for name in found.names:
        if cause := found.distrust(name):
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
