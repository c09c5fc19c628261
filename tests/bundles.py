"""Valid bundles with chosen rates, for the rules that no real machine can be made to trigger."""

from dataclasses import replace
from functools import cache

from imread_benchmark.core.ids import make_id
from imread_benchmark.environments.disk import Disk
from imread_benchmark.evidence.bundle import Bundle, commit_bundle
from imread_benchmark.evidence.campaign import CampaignRecord, PlannedRun, RunKeys
from imread_benchmark.evidence.documents import Events, LayoutRecord, Phase, Reading, Stepping
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.support_set import SupportSet
from imread_benchmark.evidence.workload import WorkloadRecord
from imread_benchmark.plans.configuration import Configuration
from tests.lab import PROJECT


@cache
def _model():
    evidence = load_root(ArtifactRoot(PROJECT / "tests/frozen/2.0/root"))
    return evidence.bundles[min(evidence.bundles)]


def invent(
    root,
    plan,
    rate,
    *,
    machine="local",
    items=lambda config: None,
    label=None,
    excluded=(),
    host="host",
    size=lambda config: 2**20,
    td_share=lambda config: 0,
    psnr=40,
    minute=lambda config, block: 0,
):
    """Commit a campaign of `plan`. `rate(config, block)` gives images a second, or None for a hole.

    `items(config)` is how many of the workload's items the support set holds, and `size(config)`
    how many bytes its layout takes. `td_share(config)` is how much of a step waits for data.
    `minute(config, block)` is when a run began.
    """
    root, model = ArtifactRoot(root), _model()
    workload = plan.package.workload(plan.dataset.workload_id)
    platform = model.run.platform.model_copy(update={"machine_type": machine, "host": host})
    platform = platform.model_copy(
        update={"platform_id": make_id("platform", platform.projection())}
    )
    conditions = {
        "environment_id": model.run.environment.environment_id,
        "platform_id": platform.platform_id,
        "runner_id": model.run.runner.runner_id,
        "label": label,
    }
    runs = []
    plan = replace(plan, configurations=tuple(map(_on_an_ssd, plan.configurations)))
    for block, position, config in plan.expand():
        item_ids = [entry.item_id for entry in workload.entries][: items(config)]
        support = SupportSet(manifest_id=workload.manifest_id, item_ids=item_ids)
        root.pin(root.support_set(support.support_set_id), support)
        place = {"support_set_id": support.support_set_id, "block": block}
        key = RunKeys(plan.identity.plan_id, **conditions).key(config, **place)
        runs.append(PlannedRun(run_key=key, config=config, position=position, **place))
        if value := rate(config, block):
            errors = (255**2 / 10 ** (psnr / 10),) * len(item_ids)
            facts = {
                "label": label,
                "item_count": len(item_ids),
                "turn_group": [key],
                "started_at": f"2026-01-01T00:{minute(config, block):02}:00+00:00",
                "platform": platform,
                "layout": config.on_disk and _layout(config, size(config), errors),
            }
            name = {"experiment_name": plan.file.experiment_name}
            run = model.run.model_copy(update=dict(plan.identity) | dict(runs[-1]) | facts | name)
            run.__dict__.pop("plan_id", None)  # cached from the model
            bundle = _bundle(model, run, value)
            bundle = _with_steps(bundle, td_share(config)) if config.step else bundle
            if config.pipeline and config.pipeline.may_change_pixels:
                runtime = bundle.runtime.model_copy(update={"squared_errors": list(errors)})
                bundle = replace(bundle, runtime=runtime)
            commit_bundle(root, bundle)
    blocks = dict.fromkeys(("repetitions", "first_repetitions"), plan.file.repetitions)
    record = CampaignRecord(
        **dict(plan.identity) | conditions | blocks,
        experiment_name=plan.file.experiment_name,
        runs=runs,
        exclusions=list(excluded),
    )
    described = WorkloadRecord.of(plan.package, plan.dataset.workload_id, workload)
    root.pin(root.workload(described.name), described)
    record.write(root.campaigns / record.file_name)
    return record


def _on_an_ssd(config):
    return Configuration(**config.model_dump() | {"medium": config.on_disk and "ext4/ssd"})


def _layout(config, size, errors):
    return LayoutRecord(
        layout_id=make_id("layout", {"name": config.settings["layout"]}),
        entry_count=1,
        bytes_on_disk=size,
        conversion_seconds=2 if config.on_disk.stored_as.converts else None,
        disk=Disk(filesystem="ext4", kind="ssd"),
        squared_errors=errors if config.is_lossy else None,
    )


def _with_steps(bundle, td_share):
    """One turn of a hundred like steps."""
    run, steps = bundle.run, 100
    count = steps * run.config.settings["batch_size"]
    step = round(1e9 * count / steps / bundle.summary.images_per_second)
    wait, has_model = int(td_share * step), bool(run.config.model)
    turn = {
        "turn_items": [count],
        "turn_nanoseconds": [steps * step],
        "logical_repeats": count // run.item_count,
        "reading": Reading(
            resident_shares=[1], read_bytes=0, batch_wait_nanoseconds=[wait] * steps
        ),
        "stepping": Stepping(
            compute_nanoseconds=[step - wait] * steps, losses=[1] * steps * has_model
        ),
    }
    passes = [each.model_copy(update=turn) for each in bundle.samples.passes]
    timed = Phase(name="timed", start_nanoseconds=0, end_nanoseconds=len(passes) * steps * step)
    return Bundle(
        run=run,
        samples=bundle.samples.model_copy(update={"passes": passes}),
        events=Events(phases=[timed]),
        runtime=bundle.runtime.model_copy(update={"first_loss": 2 if has_model else None}),
    )


def _bundle(model, run, rate):
    cold = bool(run.config.on_disk and run.config.on_disk.is_cold)
    repeats = 10_000
    nanoseconds = round(1e9 * repeats * run.item_count / rate)
    turn = {"turn_items": [repeats * run.item_count], "turn_nanoseconds": [nanoseconds]}
    if run.layout:  # a hundred turns of one traversal, whose batches wait 1 to 100 µs
        repeats, each = 100, round(1e9 * run.item_count / rate)
        waits, nanoseconds = list(range(1000, 101_000, 1000)), 100 * each
        reading = Reading(
            resident_shares=[1 - cold] * 100, read_bytes=cold * 2**20, batch_wait_nanoseconds=waits
        )
        turn = {"turn_items": [run.item_count] * 100, "turn_nanoseconds": [each] * 100}
        turn |= {"reading": reading}
    one = model.samples.passes[0].model_copy(update=turn | {"logical_repeats": repeats})
    passes = [one] * run.measurement.timed_passes_per_run
    probe = model.runtime.process.model_copy(update={"decoder_threads": run.config.threads})
    workers = [probe.model_copy(update={"pid": n}) for n in range(run.config.worker_processes)]
    timed = Phase(name="timed", start_nanoseconds=0, end_nanoseconds=len(passes) * nanoseconds)
    return Bundle(
        run=run,
        samples=model.samples.model_copy(update={"passes": passes}),
        events=Events(phases=[timed]),
        runtime=model.runtime.model_copy(update={"process": probe, "workers": workers}),
    )


def with_other_code(plan, decoder):
    """The same plan, after an edit to that decoder's adapter."""
    configs = [
        Configuration(**c.model_dump() | {"code_digest": "e" * 64}) if c.decoder == decoder else c
        for c in plan.configurations
    ]
    return replace(plan, configurations=tuple(configs))
