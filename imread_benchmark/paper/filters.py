"""The fields that a spec may filter on, named as in a bundle's run.json.

There is none for a block or a result: evidence is chosen by its design, never by its outcome.
"""

import re
from collections.abc import Callable
from functools import partial

from imread_benchmark.evidence.panels import Panel
from imread_benchmark.pipeline.registry import SETTING_NAMES
from imread_benchmark.plans.configuration import Configuration

Getter = Callable[[Panel, Configuration], object]

MACHINE_FIELDS = ("platform.machine_type", "platform.cpu", "platform.architecture")
_SHORTEST_PREFIX = 8


def _setting(name: str, _panel: Panel, config: Configuration) -> object:
    return config.settings.get(name)


def _machine(name: str, panel: Panel, _config: Configuration) -> object:
    return getattr(panel.platform, name, None)


def _support_set(panel: Panel, config: Configuration) -> str:
    runs = panel.record.runs
    return next(run.support_set_id for run in runs if run.config.config_id == config.config_id)


FIELDS: dict[str, Getter] = {
    "experiment_name": lambda panel, _: panel.record.experiment_name,
    "dataset.workload_id": lambda panel, _: panel.workload_id,
    "dataset.package_id": lambda panel, _: panel.record.dataset.package_id,
    "dataset.manifest_id": lambda panel, _: panel.record.dataset.manifest_id,
    "environment.environment_id": lambda panel, _: panel.record.environment_id,
    "runner.runner_id": lambda panel, _: panel.record.runner_id,
    "label": lambda panel, _: panel.record.label,
    "measurement.schedule": lambda panel, _: panel.record.measurement.schedule,
    "start": lambda panel, _: panel.record.start,
    "plan_id": lambda panel, _: panel.record.plan_id,
    "campaign_id": lambda panel, _: panel.record.campaign_id,
    "support_set_id": _support_set,
    "platform.platform_id": lambda panel, _: panel.record.platform_id,
    **{name: partial(_machine, name.removeprefix("platform.")) for name in MACHINE_FIELDS},
    "config.protocol_id": lambda _, config: config.protocol_id,
    "config.decoder": lambda _, config: config.decoder,
    "config.threads": lambda _, config: config.threads or "default",
    "config.workers": lambda _, config: config.workers,
    "config.accelerator": lambda _, config: config.accelerator,
    "config.config_id": lambda _, config: config.config_id,
    **{f"config.settings.{key}": partial(_setting, key) for key in SETTING_NAMES},
}


def field_text(name: str, panel: Panel, config: Configuration) -> str:
    value = FIELDS[name](panel, config)
    return value if isinstance(value, str) else str(value).lower()


def matches(name: str, typed: str, actual: str) -> bool:
    """A hash may be cut short, as the tables print it. Words of ours may have any case."""
    if is_hash(actual):
        return len(typed) >= _SHORTEST_PREFIX and actual.startswith(typed.strip().lower())
    ours = name.startswith(("config.", "measurement."))
    return typed == actual or (ours and typed.strip().lower() == actual)


def is_hash(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{32}|[0-9a-f]{64}", text))
