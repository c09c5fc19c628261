"""A script's profile in words, tables and JSON."""

from collections.abc import Sequence

from rich.console import Console

from imread_benchmark.analysis.script_profile import Fix, PixelChange, ScriptProfile, SeenLoader
from imread_benchmark.core.text import plural
from imread_benchmark.pipeline.sources.script import CHANGES
from imread_benchmark.report.console import heading, line, paragraph, print_table
from imread_benchmark.report.records import Json
from imread_benchmark.report.tables import Table
from imread_benchmark.report.verdict import times

_SHOWN_STAGES, _SHOWN_LINES = 9, 4
_OWN_CODE, _OPAQUE_SHARE = "other code", 0.15
"""Where that much of a sample's time has no name, the costliest lines are shown."""
_BASES = {
    "steps": "That is over {steps} of the script's own, after its start.",
    "timed": "The script took too few steps to show that, so a sleep as long as its step stood in, "
    "for {steps}. A sleep takes no CPU, which flatters the loader.",
    "given": "A sleep stood in for {steps}. It takes no CPU, which flatters the loader.",
}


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
            "td_seconds": wait.wait_seconds,
            "compute_seconds": wait.compute_seconds,
            "steps": wait.count,
            "simulated": wait.basis != "steps",
            "summary": " ".join([f"{_headline(profile)}.", *_sentences(profile)]),
        },
        "sample_seconds": total,
        "sample_count": profile.sample_count,
        "stages": [
            {"name": n, "seconds": s, "share": s / total} for n, s in _ranked(profile.stages)
        ],
        "lines": [{"line": n, "seconds": s, "share": s / total} for n, s in _ranked(profile.lines)],
    }


def print_profile(console: Console, profile: ScriptProfile) -> None:
    heading(console, _headline(profile))
    paragraph(console, " ".join(_sentences(profile)))
    console.print()
    total, stages = profile.sample_seconds, _ranked(profile.stages)
    if rest := stages[_SHOWN_STAGES:]:
        stages[_SHOWN_STAGES:] = [(f"{len(rest)} more", sum(seconds for _, seconds in rest))]
    rows = [[name, f"{1000 * s:.2f}", f"{s / total:.0%}"] for name, s in stages]
    print_table(console, Table("", [f"A sample takes {1000 * total:.3g} ms", "ms", "share"], rows))
    if profile.lines and profile.stages.get(_OWN_CODE, 0) > _OPAQUE_SHARE * total:
        heading(console, "The costliest lines")
        for place, seconds in _ranked(profile.lines)[:_SHOWN_LINES]:
            line(console, f"  {seconds / total:4.0%}  {place}")
    console.print()
    for _, message, fix in profile.faults:
        paragraph(console, f"Fault: {message} {fix}", indent=0)
    if not profile.faults:
        line(console, "None of the known faults was found.")


def fix_record(fix: Fix, profile: ScriptProfile) -> Json:
    return {
        "proven": fix.is_proven,
        "ratio_to_present": fix.gain.value,
        "interval": fix.gain.interval,
        "training_gain": fix.training_gain(profile),
        "workers": fix.fixed.config.workers,
        "changes": [{"name": name, "gain": gain} for name, gain in fix.contributions.items()],
        "pixel_levels": fix.pixels.levels,
        "psnr_db": fix.pixels.psnr_db,
    }


def print_fix(console: Console, fix: Fix, profile: ScriptProfile) -> None:
    if not fix.is_proven:
        heading(console, f"No fix is proven: the best ran at {times(fix.gain)} your loader's rate")
        return
    heading(console, f"A fix makes your loader {times(fix.gain)} as fast")
    ranked = sorted(fix.contributions.items(), key=lambda pair: -pair[1])
    changes = "; ".join(f"{change_words(name, fix)} ({gain:.2f}x)" for name, gain in ranked)
    sentences = [f"{changes[0].upper()}{changes[1:]}.", _pixels_text(fix.pixels)]
    if gain := fix.training_gain(profile):
        sentences.append(f"Training can then be at most {gain:.2f}x as fast.")
    paragraph(console, " ".join(sentences))


def change_words(name: str, fix: Fix) -> str:
    return CHANGES.get(name) or f"{plural(fix.fixed.config.workers or 0, 'worker')} load"


def _pixels_text(pixels: PixelChange) -> str:
    if pixels.psnr_db is None:
        return "The pixels are identical."
    if pixels.levels <= 1.01:  # as near as floats can say it
        return "The pixels are within one level."
    return f"The pixels differ: the worst sample has a PSNR of {pixels.psnr_db:.1f} dB."


def loaders_text(loaders: Sequence[SeenLoader]) -> str:
    return "; ".join(
        f"{number}: {_loader_text(one)}" for number, one in enumerate(loaders, start=1)
    )


def _loader_text(loader: SeenLoader) -> str:
    batches = f"batches of {loader.batch_size}, " if loader.batch_size else ""
    return f"{loader.dataset}, {batches}{plural(loader.workers, 'worker')}"


def _ranked(seconds: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(seconds.items(), key=lambda pair: -pair[1])


def _headline(profile: ScriptProfile) -> str:
    if not (wait := profile.wait):
        return "No step on this loader was timed, so whether training waits is not known"
    said = f"training waits for data {wait.share:.0%} of the time"
    if not wait.is_bottleneck:
        said = f"the input pipeline is not the bottleneck: {said}"
    return said.capitalize() if wait.basis == "steps" else f"Simulated: {said}"


def _sentences(profile: ScriptProfile) -> list[str]:
    found = ["--step-ms lets a sleep stand in for it."]
    if wait := profile.wait:
        found = [
            f"A step waits {1000 * wait.wait_seconds:,.1f} ms for its batch, and then takes "
            f"{1000 * wait.compute_seconds:,.1f} ms.",
            _BASES[wait.basis].format(steps=plural(wait.count, "step")),
        ]
    if profile.loaders[1:]:
        found.append(f"This is --loader {profile.loader}, of {loaders_text(profile.loaders)}.")
    else:
        found.append(f"The loader: {_loader_text(profile.loaders[0])}.")
    if profile.ranks > 1:
        found.append(f"Of {profile.ranks} ranks, only the first was profiled.")
    return found
