"""A script's wait, its stages and its faults, in words, tables and JSON."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rich.console import Console

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.diagnostics import disturbed_steps
from imread_benchmark.evidence.training import TOLERATED_LOSS
from imread_benchmark.profile.note import Cost, Fix, ScriptProfile, SeenLoader, Wait
from imread_benchmark.profile.steps import PRECISION
from imread_benchmark.report.console import heading, line, paragraph
from imread_benchmark.report.records import Json
from imread_benchmark.report.verdict import Verdict

_SHOWN_STAGES, _SHOWN_LINES, _DRAWN_STEPS = 6, 2, 32
_COSTLY_SHARE, _NOTABLE_SHARE = 0.15, 0.1


class Stage(NamedTuple):
    name: str
    seconds: float
    share: float
    line: str = ""
    """Of its costliest part, as `function` is."""
    function: str = ""
    waiting_seconds: float = 0

    @property
    def where(self) -> str:
        return ", in ".join(filter(None, (self.line.partition(": ")[0], self.function)))


def profile_record(profile: ScriptProfile) -> Json:
    wait, total = profile.wait, profile.sample_seconds
    return {
        "loader": profile.loader,
        "loaders": [loader.model_dump() for loader in profile.loaders],
        "ranks": profile.ranks,
        "diagnosis": wait
        and {
            "bottleneck": wait.is_bottleneck,
            "td_share": wait.share,
            "td_share_interval": wait.interval,
            "td_seconds": wait.wait_seconds,
            "compute_seconds": wait.compute_seconds,
            "steps": wait.count,
            "simulated": wait.basis != "steps",
            "summary": " ".join([f"{_headline(profile)}.", *_sentences(profile)]),
        },
        "sample_seconds": total,
        "sample_count": profile.sample_count,
        "waiting_share": profile.waiting_share,
        "stages": [stage._asdict() for stage in _stages(profile)],
        "lines": [
            {"line": place, "seconds": seconds, "share": seconds / total, "function": function}
            for place, seconds in Counter(profile.lines).most_common()
            for _, function in [_costliest(profile, lambda cost, place=place: cost.line == place)]
        ],
    }


def wait_verdict(profile: ScriptProfile) -> Verdict:
    return Verdict(_headline(profile), list(_sentences(profile)))


def shown_stages(profile: ScriptProfile) -> list[Stage]:
    """The costliest first."""
    stages = _stages(profile)
    if rest := stages[_SHOWN_STAGES + 1 :] and stages[_SHOWN_STAGES:]:
        seconds = sum(stage.seconds for stage in rest)
        stages[_SHOWN_STAGES:] = [Stage(f"{len(rest)} more", seconds, sum(s.share for s in rest))]
    return stages


def costly_lines(profile: ScriptProfile) -> list[tuple[str, float]]:
    shares = ((p, s / profile.sample_seconds) for p, s in Counter(profile.lines).most_common())
    return [pair for pair in shares if pair[1] > _COSTLY_SHARE][:_SHOWN_LINES]


def sample_text(profile: ScriptProfile) -> str:
    milliseconds = 1000 * profile.sample_seconds
    text = f"A sample takes {milliseconds:,.{0 if milliseconds >= 100 else 1}f} ms"
    if not profile.costs:
        return text
    if (share := profile.waiting_share) < _NOTABLE_SHARE:
        return f"{text} of CPU work"
    reading = sum(c.seconds for c in profile.costs if c.is_waiting and c.stage == "reading")
    what = " for the disk" if 2 * reading > share * profile.sample_seconds else ", with no CPU work"
    return f"{text}, and {share:.0%} of that is spent waiting{what}"


def print_profile(console: Console, profile: ScriptProfile) -> None:
    heading(console, _headline(profile))
    paragraph(console, " ".join(_sentences(profile)))
    for warning in disturbed_steps(profile.disturbance):
        paragraph(console, f"Warning: {warning.message} {warning.advice}")
    heading(console, sample_text(profile))
    stages = shown_stages(profile)
    width = max(len(stage.name) for stage in stages)
    for stage in stages:
        line(console, f"  {stage.share:4.0%}  {stage.name:{width}}  {stage.where}".rstrip())
    for place, share in costly_lines(profile):
        line(console, f"  Your line for {share:.0%}: {place}"[: console.width])
    for _, message, fix in profile.faults:
        paragraph(console, f"Fault: {message} {fix}", indent=0)
    if not profile.faults:
        line(console, "None of the known faults was found.")


def timelines(profile: ScriptProfile, fix: Fix | None) -> dict[str, list[tuple[float, float]]]:
    """Each step's wait and work, as shares of the longest line. With the fix, waits are scaled."""
    if not (wait := profile.wait) or not profile.steps:
        return {}
    steps = profile.steps[wait.first :][: min(wait.count, _DRAWN_STEPS)]
    total, scales = sum(step.work + step.wait for step in steps), {"As measured": 1.0}
    if fix and fix.is_proven and (gain := fix.training_gain(profile)) and wait.share:
        scale = max(1 - (1 - 1 / gain) / wait.share, 0)
        scales["With apply, at best: computed from its measured gain"] = scale
    return {
        title: [(scale * step.wait / total, step.work / total) for step in steps]
        for title, scale in scales.items()
    }


def loaders_text(loaders: Sequence[SeenLoader]) -> str:
    return "; ".join(
        f"{number}: {_loader_text(one)}" for number, one in enumerate(loaders, start=1)
    )


def _loader_text(loader: SeenLoader) -> str:
    batches = f"batches of {loader.batch_size}, " if loader.batch_size else ""
    return f"{loader.dataset}, {batches}{plural(loader.workers, 'worker')}"


def _stages(profile: ScriptProfile) -> list[Stage]:
    return [
        Stage(
            name,
            seconds,
            seconds / profile.sample_seconds,
            *_costliest(profile, lambda cost, name=name: cost.stage == name),
            sum(c.seconds for c in profile.costs if c.stage == name and c.is_waiting),
        )
        for name, seconds in Counter(profile.stages).most_common()
    ]


def _costliest(profile: ScriptProfile, is_wanted: Callable[..., bool]) -> tuple[str, str]:
    """The line and the function that take most of some costs."""
    costs: list[Cost] = list(filter(is_wanted, profile.costs))

    def total(place: tuple[str, str]) -> float:
        return sum(cost.seconds for cost in costs if (cost.line, cost.function) == place)

    return max(((cost.line, cost.function) for cost in costs), key=total, default=("", ""))


def _headline(profile: ScriptProfile) -> str:
    if not (wait := profile.wait):
        return "Whether training waits for data cannot be told"
    said = f"training waits for data {wait.share:.0%} of the time"
    low, high = wait.interval or (wait.share, wait.share)
    if wait.interval:
        said += f" ({low:.0%} to {high:.0%})"
    if low < TOLERATED_LOSS < high and high - low > 2 * PRECISION:
        said = f"whether the input pipeline is the bottleneck cannot be told: {said}"
    elif not wait.is_bottleneck:
        said = f"the input pipeline is not the bottleneck: {said}"
    return said.capitalize() if wait.basis == "steps" else f"Simulated: {said}"


def _sentences(profile: ScriptProfile) -> Iterator[str]:
    if profile.wait:
        yield from _wait_sentences(profile.wait, has_raw_steps=bool(profile.steps))
    else:
        why = "No step was timed on this loader: a thread may prefetch from it."
        if profile.steps:
            why = f"Its {plural(len(profile.steps), 'step')} did not make one steady round."
        yield f"{why} --step-ms lets a sleep stand in for the step."
    if profile.loaders[1:]:
        yield f"Its loaders are {loaders_text(profile.loaders)}. This is --loader {profile.loader}."
    else:
        yield f"The loader: {_loader_text(profile.loaders[0])}."
    if profile.ranks > 1:
        yield f"Of {profile.ranks} ranks, only the first was profiled."


def _wait_sentences(wait: Wait, *, has_raw_steps: bool) -> Iterator[str]:
    steps = plural(wait.count, "step")
    yield (
        f"Over {steps}, a batch was waited for {1000 * wait.wait_seconds:,.1f} ms, and worked on "
        f"for {1000 * wait.compute_seconds:,.1f} ms."
    )
    if wait.restart_seconds > _NOTABLE_SHARE * (wait.wait_seconds + wait.compute_seconds):
        yield f"Of that wait, {1000 * wait.restart_seconds:,.1f} ms stand for each epoch's start."
    if wait.basis != "steps":
        yield "A sleep stood in for the work. It takes no CPU, which flatters the loader."
    if has_raw_steps and not wait.interval:
        yield "That is one round of the workers, which gives no interval."
