"""What `apply` would give a script, and what its author could add, in words and JSON."""

import shlex
from collections.abc import Iterator

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.job import Step
from imread_benchmark.evidence.statistics import Ratio
from imread_benchmark.pipeline.sources.script import (
    COPY,
    FLOAT32,
    ONE_THREAD,
    TILES,
    UINT8,
    WORKERS,
)
from imread_benchmark.profile.note import (
    CacheNote,
    Fix,
    PixelChange,
    ProfileFinding,
    ScriptProfile,
)
from imread_benchmark.report.records import Json
from imread_benchmark.report.verdict import Verdict, times
from imread_benchmark.speedups.summary import cache_size_text

_ADVICE = {
    UINT8: "end the Compose with PILToTensor, and convert and normalise each batch on the GPU.",
    FLOAT32: "deliver float32.",
    ONE_THREAD: "call cv2.setNumThreads(0) in each worker.",
    WORKERS: "use {workers}. The same seed then gives other draws.",
    COPY: "train on a smaller, lossy copy (its worst crop has {psnr:.1f} dB). This builds it:",
    TILES: "train on tiles, since a crop uses little of its image. This cuts them:",
}
_TRIED = {
    UINT8: "uint8 batches",
    FLOAT32: "float32 batches",
    ONE_THREAD: "one OpenCV thread",
    WORKERS: "{workers}",
    COPY: "a resized copy",
    TILES: "tiles",
}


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
        return Verdict(
            f"No gain from `apply` is proven: it ran at {times(fix.gain)} your loader's rate", []
        )
    sentences = _cache_sentences(fix.note.cache, fix.first_gain)
    if fix.note.pixels:
        sentences.append(_pixels_text(fix.note.pixels))
    if gain := fix.training_gain(note.profile):
        sentences.append(f"With steps as long as now, training gains at most {gain:.2f}x.")
    return Verdict(
        f"`apply` makes your loader {times(fix.gain)} as fast",
        sentences,
        fix.fixed.config.protocol_id,
    )


def _cache_sentences(cache: CacheNote | None, first: Ratio | None) -> list[str]:
    if not cache:
        return []
    budget = cache_size_text(cache.budget_bytes)
    holds = f"The stream's size is not known, so its cache of {budget} is not counted."
    if cache.dataset_bytes:
        whole = f"about {cache_size_text(cache.dataset_bytes)}"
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
        command = shlex.join(copy.command) if copy and name in (COPY, TILES) else ""
        yield Step(title=f"To load another {times(gain)} as fast, {what}", text=command)


def what_is_left(finding: ProfileFinding) -> Iterator[str]:
    """Where training would still wait."""
    search, profile, fix = finding.note.search, finding.note.profile, finding.fix
    if not (search and fix) or fix.ends_the_wait(profile):
        return
    if search.advice and not finding.advice:
        workers = plural(search.advised_workers or 0, "worker")
        tried = ", ".join(_TRIED[one.name].format(workers=workers) for one in search.advice)
        yield f"Tried, with no proven gain: {tried}."
    if search.untried:
        untried = (_TRIED[name].format(workers="another worker count") for name in search.untried)
        yield f"There was no time to try: {', '.join(untried)}."
    needed = fix.cores_needed(profile)
    if needed and profile.cores and needed > profile.cores and profile.wait:
        cores = f"about {needed:,} cores; there are {profile.cores}"
        yield f"With `apply` alone, feeding this step takes {cores}."
    elif search.most_workers is not None and search.most_workers <= profile.workers:
        yield "More workers would not fit in the memory, or in /dev/shm."


def _pixels_text(pixels: PixelChange) -> str:
    if pixels.psnr_db is None:
        return "The pixels are identical."
    return (
        f"The pixels differ: the worst of {plural(pixels.count, 'image')} has a PSNR of "
        f"{pixels.psnr_db:.1f} dB, and a whole epoch will have worse."
    )
