"""What programs rely on: flags, the public API, and the keys of each command's JSON.

`python -m tests.interface` adds what is new to the frozen record. It never takes anything out.
"""

import inspect
import json
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

FROZEN = Path(__file__).with_name("frozen") / "interface.json"
"""It holds all that each release's own record does, and what has been added since."""
PUBLIC = {
    "imread_benchmark.api": None,
    "imread_benchmark.data": None,
    "imread_benchmark.decoders": None,
    "imread_benchmark.stalls": None,
    "imread_benchmark.pytest_plugin": ["Imread"],
}
# Their keys are data, or depend on the protocol.
_OPEN = {"settings", "files", "formats", "subsampling", "oddities", "skipped", "workloads"}
_OPEN |= {"renamed", "skipped_files", "fields"}


@cache
def frozen():
    return json.loads(FROZEN.read_text())


def commands():
    """Each command's options, with the arguments by their place. A required one ends with !."""
    from typer.main import get_command

    def walk(command, words):
        own = [each for each in command.params if each.param_type_name == "option"]
        places = [each for each in command.params if each not in own]
        found = [f"{flag}{'!' * each.required}" for each in own for flag in each.opts]
        yield " ".join(words), found + [f"{n}{'!' * p.required}" for n, p in enumerate(places)]
        for name, child in getattr(command, "commands", {}).items():
            if not child.hidden:
                yield from walk(child, [*words, name])

    return dict(walk(get_command(import_module("imread_benchmark.cli.app").app), []))


def api():
    """Each public callable's parameters, a positional one with its place."""
    found = {}
    for module_name, names in PUBLIC.items():
        module = import_module(module_name)
        for name in names or module.__all__:
            thing = getattr(module, name)
            found[f"{module_name}.{name}"] = _parameters(thing)
            members = (
                own
                for base in getattr(thing, "__mro__", ())
                if _is_ours(base)
                for own in vars(base)
            )
            for member in (each for each in members if each[0] != "_"):
                found[f"{module_name}.{name}.{member}"] = _parameters(getattr(thing, member))
    base = import_module("imread_benchmark.data").FileDataset.__base__
    return found | {"the Datasets' common arguments": _parameters(base)}


def _is_ours(kind):
    return kind.__module__.startswith("imread_benchmark")


def _parameters(thing):
    if not (inspect.isfunction(thing) or inspect.isclass(thing)):
        return []
    return [
        f"{'' if each.kind >= each.KEYWORD_ONLY else place}{name}"
        + "!" * (each.default is each.empty)
        for place, (name, each) in enumerate(inspect.signature(thing).parameters.items())
        if name[0] != "_" and each.kind != each.VAR_KEYWORD
    ]


def breaks(before, now):
    """What was taken away, and what has become required."""
    for name, old in before.items():
        new = now.get(name)
        if new is None:
            yield f"{name} is gone"
            continue
        yield from (f"{name} lost {p}" for p in old if p not in new and p.rstrip("!") not in new)
        yield from (f"{name} requires {p}" for p in new if p.endswith("!") and p not in old)


def objects(value, path=""):
    """The keys of every object in a JSON value, by where it stands."""
    if isinstance(value, dict):
        yield path, set(value)
        for key in value.keys() - _OPEN:
            yield from objects(value[key], f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from objects(each, f"{path}[]")


def check_output(arguments, content):
    """Every test that reads a command's JSON holds it against the record."""
    names = (" ".join(map(str, arguments[:count])) for count in (2, 1) if arguments)
    command = next((name for name in names if name in frozen()["commands"]), None)
    for path, keys in objects(content):
        lost = set(frozen()["json"].get(command, {}).get(path, ())) - keys
        assert not lost, f"the JSON of `{command}` has lost {sorted(lost)} at '{path}'"
        if command and (log := os.environ.get("JSON_KEYS_LOG")):
            with open(log, "a") as file:
                file.write(json.dumps([command, path, sorted(keys)]) + "\n")


def extend(log):
    record = frozen() if FROZEN.exists() else {"commands": {}, "api": {}, "json": {}}
    for part, now in (("commands", commands()), ("api", api())):
        if broken := list(breaks(record[part], now)):
            sys.exit("\n".join(broken))
        record[part] = now
    always = {}
    for command, path, keys in map(json.loads, Path(log).read_text().splitlines() if log else ()):
        always[command, path] = always.get((command, path), set(keys)) & set(keys)
    for (command, path), keys in always.items():
        own = record["json"].setdefault(command, {})
        own[path] = sorted(keys.union(own.get(path, ())))
    parts = (
        f' "{part}": {{\n'
        + ",\n".join(
            f"  {json.dumps(k)}: {json.dumps(v, sort_keys=True)}" for k, v in sorted(own.items())
        )
        + "\n }"
        for part, own in sorted(record.items())
    )
    FROZEN.write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    extend(os.environ.get("JSON_KEYS_LOG"))
