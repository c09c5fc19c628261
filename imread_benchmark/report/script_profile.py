"""A script's profile in words, tables and JSON."""

import shlex
from collections.abc import Iterator, Sequence

from rich.console import Console

from imread_benchmark.analysis.script_profile import (
    CacheNote,
    Fix,
    PixelChange,
    ProfileFinding,
    ScriptProfile,
    SeenLoader,
)
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.artifacts.job import Step
from imread_benchmark.core.text import plural, size_text
from imread_benchmark.pipeline.sources.script import COPY, FLOAT32, ONE_THREAD, UINT8, WORKERS
from imread_benchmark.report.console import heading, line, paragraph, print_table
from imread_benchmark.report.records import Json
from imread_benchmark.report.tables import Table
from imread_benchmark.report.verdict import Verdict, times

_SHOWN_STAGES, _SHOWN_LINES = 9, 4
_OWN_CODE, _OPAQUE_SHARE = "other code", 0.15
"""Where that much of a sample's time has no name, the costliest lines are shown."""
_NOTABLE_RESTARTS = 0.01
_BASES = {
    "steps": "That is over {steps} of the script's own, after its start.",
    "timed": "The script took too few steps to show that, so a sleep as long as its step stood in, "
    "for {steps}. A sleep takes no CPU, which flatters the loader.",
    "given": "A sleep stood in for {steps}. It takes no CPU, which flatters the loader.",
}
_ADVICE = {
    UINT8: "end the Compose with PILToTensor, and convert and normalise each batch on the GPU.",
    FLOAT32: "deliver float32.",
    ONE_THREAD: "call cv2.setNumThreads(0) in each worker.",
    WORKERS: "use {workers}. One seed then gives other draws, and each worker has its own copy of "
    "the Dataset's state.",
    COPY: "train on a smaller, lossy copy (its worst crop has {psnr:.1f} dB). This builds it:",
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


def wait_verdict(profile: ScriptProfile) -> Verdict:
    return Verdict(_headline(profile), _sentences(profile))


def stage_shares(profile: ScriptProfile) -> list[tuple[str, float, float]]:
    """Each stage's name, milliseconds and share, the costliest first."""
    stages = _ranked(profile.stages)
    if rest := stages[_SHOWN_STAGES + 1 :] and stages[_SHOWN_STAGES:]:
        stages[_SHOWN_STAGES:] = [(f"{len(rest)} more", sum(seconds for _, seconds in rest))]
    return [(name, 1000 * s, s / profile.sample_seconds) for name, s in stages]


def line_shares(profile: ScriptProfile) -> list[tuple[str, float]]:
    total = profile.sample_seconds
    if profile.stages.get(_OWN_CODE, 0) <= _OPAQUE_SHARE * total:
        return []
    return [(place, seconds / total) for place, seconds in _ranked(profile.lines)[:_SHOWN_LINES]]


def print_profile(console: Console, profile: ScriptProfile) -> None:
    heading(console, _headline(profile))
    paragraph(console, " ".join(_sentences(profile)))
    console.print()
    rows = [[name, f"{ms:.2f}", f"{share:.0%}"] for name, ms, share in stage_shares(profile)]
    header = [f"A sample takes {1000 * profile.sample_seconds:.3g} ms", "ms", "share"]
    print_table(console, Table("", header, rows))
    if lines := line_shares(profile):
        heading(console, "The costliest lines")
    for place, share in lines:
        line(console, f"  {share:4.0%}  {place}")
    console.print()
    for _, message, fix in profile.faults:
        paragraph(console, f"Fault: {message} {fix}", indent=0)
    if not profile.faults:
        line(console, "None of the known faults was found.")


def fix_record(fix: Fix, profile: ScriptProfile) -> Json:
    note, first = fix.note, fix.first_gain
    return {
        "proven": fix.is_proven,
        "ratio_to_present": fix.gain.value,
        "interval": fix.gain.interval,
        "first_epoch_ratio": first and first.value,
        "first_epoch_interval": first and first.interval,
        "cached_share": note.cache.share if note.cache else 0,
        "cache_budget_bytes": note.cache and note.cache.budget_bytes,
        "dataset_bytes": note.cache and note.cache.dataset_bytes,
        "training_gain": fix.training_gain(profile),
        "workers": fix.fixed.config.workers,
        "changes": [{"name": name, "gain": None, "interval": None} for name in note.speedups],
        "pixel_levels": note.pixels and note.pixels.levels,
        "psnr_db": note.pixels and note.pixels.psnr_db,
    }


def fix_verdict(finding: ProfileFinding) -> Verdict:
    note, fix = finding.note, finding.fix
    if note.not_searched:
        reason = note.not_searched
        return Verdict("No fix was measured", [f"{reason[0].upper()}{reason[1:]}."])
    if not fix:
        return Verdict("No fix was found for this loader", [])
    if not fix.is_proven:
        return Verdict(f"No fix is proven: it ran at {times(fix.gain)} your loader's rate", [])
    sentences = _cache_sentences(fix.note.cache, fix.first_gain)
    if fix.note.restart_share > _NOTABLE_RESTARTS:
        sentences.append("The workers' start in each epoch is counted.")
    measured = (f"{name} ({gain.value:.2f}x)" for name, gain in fix.contributions.items())
    sentences.append(f"Sped up: {'; '.join([*fix.note.speedups.values(), *measured])}.")
    if fix.note.pixels:
        sentences.append(_pixels_text(fix.note.pixels))
    if gain := fix.training_gain(note.profile):
        sentences.append(f"Training can then be at most {gain:.2f}x as fast.")
    return Verdict(
        f"A fix makes your loader {times(fix.gain)} as fast",
        sentences,
        fix.fixed.config.protocol_id,
    )


def _cache_sentences(cache: CacheNote | None, first: Ratio | None) -> list[str]:
    if not cache:
        return []
    budget = size_text(cache.budget_bytes)
    holds = f"The stream's size is not known, so its cache of {budget} is not counted."
    if cache.dataset_bytes:
        whole = f"about {size_text(cache.dataset_bytes)}"
        holds = f"That is once the cache holds all of the decoded images, {whole}."
        if cache.share < 1:
            share = f"{cache.share:.0%}" if cache.share > 0.01 else "under 1%"
            holds = (
                f"That is once the cache holds {share} of the decoded images: {budget} of {whole}. "
                "--cache-gb sets its size."
            )
    return [holds, *([f"The first epoch is {times(first)} as fast."] if first else [])]


def advice_steps(finding: ProfileFinding) -> Iterator[Step]:
    """What only the script's author may change. A step's text is a command, if there is one."""
    if not (search := finding.note.search):
        return
    copy, workers = search.resized_copy, plural(search.advised_workers or 0, "worker")
    for name, gain in finding.advice.items():
        what = _ADVICE[name].format(workers=workers, psnr=copy and copy.psnr_db)
        command = shlex.join(copy.command) if copy and name == COPY else ""
        yield Step(title=f"Yours to change, for a further {times(gain)}: {what}", text=command)


def _pixels_text(pixels: PixelChange) -> str:
    if pixels.psnr_db is None:
        return "The pixels are identical."
    return (
        f"The pixels differ: the worst of {plural(pixels.count, 'image')} has a PSNR of "
        f"{pixels.psnr_db:.1f} dB, and a whole epoch will have worse."
    )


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
        found.append(
            f"Its loaders are {loaders_text(profile.loaders)}. This is --loader {profile.loader}."
        )
    else:
        found.append(f"The loader: {_loader_text(profile.loaders[0])}.")
    if profile.ranks > 1:
        found.append(f"Of {profile.ranks} ranks, only the first was profiled.")
    return found
