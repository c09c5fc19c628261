"""Put together what the script has said of its steps and of its loader."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from imread_benchmark.evidence.documents import Disturbance
from imread_benchmark.profile.note import Cost, ScriptProfile, Wait
from imread_benchmark.profile.options import Options
from imread_benchmark.profile.steps import RawStep, Window

_LISTED_LINES, _RESTART_SHARE = 10, 0.1


def diagnosed(
    examined: dict[str, Any],
    steps: Sequence[RawStep],
    window: Window | None,
    disturbance: Disturbance | None,
    options: Options,
) -> ScriptProfile:
    stages, lines = Counter[str](), Counter[str]()
    for cost in map(Cost.model_validate, examined["costs"]):
        stages.update({cost.stage: cost.seconds})
        lines.update({cost.line: cost.seconds} if cost.line else {})
    profile = ScriptProfile.model_validate(
        examined
        | {"stages": stages, "lines": dict(lines.most_common(_LISTED_LINES))}
        | {"wait": None, "steps": steps, "disturbance": disturbance}
    )
    if not window:
        return profile
    wait = _wait(profile, window, is_simulated=bool(options.step_ms))
    faults = [*profile.faults, *_faults(profile, wait)]
    return profile.model_copy(update={"wait": wait, "faults": faults})


def _wait(profile: ScriptProfile, window: Window, *, is_simulated: bool) -> Wait:
    steps = window.counted
    batches = sum(step.batches for step in steps)
    work, wait = (
        sum(parts) / batches for parts in zip(*((s.work, s.wait) for s in steps), strict=True)
    )
    restart = 0.0
    if profile.restart_seconds and profile.epoch_batches and not window.has_restarts:
        # An epoch's first batch is not prefetched. Where the loader is the slower, its last
        # round of steps is what nothing overlaps.
        first_batch = profile.sample_seconds * profile.batch_size
        restart = profile.restart_seconds + min(first_batch, profile.workers * work)
        restart /= profile.epoch_batches
    interval = window.interval and [
        (share * (work + wait) + restart) / (work + wait + restart) for share in window.interval
    ]
    return Wait.model_validate(
        {
            "basis": "given" if is_simulated else "steps",
            "count": len(steps),
            "first": window.edges[0],
            "compute_seconds": work,
            "wait_seconds": wait + restart,
            "restart_seconds": restart,
            "interval": interval,
        }
    )


def _faults(profile: ScriptProfile, wait: Wait) -> Iterator[tuple[str, str, str]]:
    if profile.epoch_batches and not profile.has_fault("iterator-each-step"):
        epoch = profile.epoch_batches * (wait.wait_seconds + wait.compute_seconds)
        if (share := min(profile.restart_seconds / epoch, wait.share)) > _RESTART_SHARE:
            yield (
                "workers-restart",
                f"The workers start again in each epoch, which takes {share:.0%} of its time.",
                f"With persistent_workers=True, training would be {1 / (1 - share):.2f}x as fast.",
            )
    if profile.pin_seconds > wait.compute_seconds and wait.is_bottleneck:
        yield (
            "slow-pinning",
            f"One thread pins every batch, in {1000 * profile.pin_seconds:.1f} ms. That is longer "
            "than a step, so no number of workers can feed it.",
            "Deliver uint8, and convert it on the GPU.",
        )
