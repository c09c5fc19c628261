"""Write the reference's generated pages: `./dev python docs/reference/generate.py`.

The names come from the program, the schemas and the record of JSON keys. `meanings.yaml` says
what they mean. A key that has no meaning there is an error, so none goes undocumented.
"""

import json
from pathlib import Path

import yaml
from typer.main import get_command

from imread_benchmark.cli.app import app

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
NOTICE = "<!-- Generated. Edit meanings.yaml, then run ./dev python docs/reference/generate.py -->"


def pages():
    meanings = yaml.safe_load((HERE / "meanings.yaml").read_text())
    makers = {"commands": command_page, "plans": plan_page, "json": json_page}
    return {
        HERE / f"{name}.md": "\n\n".join([NOTICE, *map(str.strip, make(meanings[name]))]) + "\n"
        for name, make in makers.items()
    }


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def by_name(meanings):
    """`a, b: text` gives both names that text."""
    return {name: text for names, text in meanings.items() for name in names.split(", ")}


def links(names):
    return " · ".join(f"[`{name}`](#{name.replace(' ', '-')})" for name in names)


def commands(command, words=()):
    children = getattr(command, "commands", {})
    if not children:
        yield " ".join(words), command
    for name, child in children.items():
        if not child.hidden:
            yield from commands(child, (*words, name))


def command_page(meanings):
    found = dict(commands(get_command(app)))
    if unknown := meanings["own"].keys() - found.keys():
        raise SystemExit(f"meanings.yaml names commands that do not exist: {sorted(unknown)}")
    yield meanings["introduction"]
    yield links(found)
    for name, command in found.items():
        own = by_name(meanings["own"].get(name, {}))
        options = [each for each in command.params if not each.hidden]
        if unknown := own.keys() - {each.opts[0] for each in options} - {"note"}:
            raise SystemExit(f"meanings.yaml names options that `{name}` lacks: {sorted(unknown)}")
        yield f"## {name}"
        yield f"{' '.join(command.help.split())} {own.get('note', '')}"
        if options:
            rows = (option_row(each, by_name(meanings["shared"]) | own) for each in options)
            yield table(["Option", "Default", "Meaning"], rows)


def option_row(option, more):
    names = [f"{flag} {option.metavar or ''}".strip() for flag in option.opts]
    if option.param_type_name == "argument":
        names = [option.metavar or option.name.upper()]
    default = "" if option.default is None or option.default is False else f"`{option.default}`"
    if option.secondary_opts:
        default = f"`{(option.opts if option.default else option.secondary_opts)[0]}`"
    meaning = f"{option.help or ''} {more.get(option.opts[0], '')}".strip()
    return [code(names + option.secondary_opts), "required" * option.required or default, meaning]


def forms(node, schema):
    """Each form that a value may take. A list stands for the forms of its items."""
    if "$ref" in node:
        yield from forms(schema["$defs"][node["$ref"].rpartition("/")[2]], schema)
    elif "anyOf" in node or "items" in node:
        for each in node.get("anyOf") or [node["items"]]:
            yield from forms(each, schema)
    else:
        yield node


def schema_keys(node, schema, prefix=""):
    """Each key's dotted name, with its fixed choices, its default and its description."""
    found = {}
    for form in forms(node, schema):
        children = form.get("properties", {})
        if not children and isinstance(inner := form.get("additionalProperties"), dict):
            found |= schema_keys(inner, schema, f"{prefix}NAME.")
        for key, child in children.items():
            choices = [str(each) for one in forms(child, schema) for each in one.get("enum", ())]
            default = child.get("default")
            default = "" if default is None else f"`{json.dumps(default)}`".replace('"', "")
            default = "required" if key in form.get("required", ()) else default
            found[prefix + key] = (code(dict.fromkeys(choices)), default, child.get("description"))
            found |= schema_keys(child, schema, f"{prefix}{key}.")
    return found


def read_keys(name):
    schema = json.loads((PROJECT / f"schemas/{name}.schema.json").read_text())
    return schema_keys(schema, schema)


def below(prefix, keys):
    return {key.removeprefix(prefix): keys[key] for key in keys if key.startswith(prefix)}


def key_table(keys, meanings):
    rows = []
    for key, (choices, default, description) in keys.items():
        meaning = meanings.get(key, description)
        if meaning:
            rows.append([code([key]), default, meaning + f" Values: {choices}." * bool(choices)])
        elif not below(f"{key}.", keys):
            raise SystemExit(f"meanings.yaml lacks the plan's or spec's key `{key}`")
    return table(["Key", "Default", "Meaning"], rows)


def plan_page(meanings):
    keys, prefix = read_keys("plan"), "matrix.protocols."
    yield meanings["introduction"]
    yield key_table({k: v for k, v in keys.items() if prefix not in k}, by_name(meanings["plan"]))
    for name, section in meanings["protocols"].items():
        own = below(f"{prefix}{name}.", keys)
        inherited = below(f"{prefix}{section.get('extends')}.", keys)
        yield f"## {name}"
        yield section["introduction"]
        if new := {key: value for key, value in own.items() if inherited.get(key) != value}:
            yield key_table(new, by_name(meanings["profile"]) | by_name(section["keys"]))
    keys = read_keys("publication")
    yield "## A publication spec"
    yield key_table({k: v for k, v in keys.items() if "." not in k}, by_name(meanings["spec"]))
    yield f"{meanings['filters'].strip()} {code(sorted(below('filters.', keys)))}."
    yield meanings["syntax"]


def json_page(meanings):
    recorded = json.loads((PROJECT / "tests/frozen/interface.json").read_text())["json"]
    shapes = {name: by_name(keys) for name, keys in meanings["shapes"].items()}
    names = sorted(recorded.keys() | meanings["own"].keys())
    yield meanings["introduction"]
    yield links(names)
    for name in names:
        own = by_name(meanings["own"].get(name, {}))
        yield f"## {name}"
        yield json_table(json_keys(name, recorded.get(name, {}), own, shapes, meanings["shared"]))
    for name, keys in shapes.items():
        yield f"## {name.capitalize()}"
        yield json_table(keys)


def json_keys(command, objects, own, shapes, shared):
    """An object that has all the keys of a shape links to it, and does not repeat them."""
    found, shared, likenesses = dict(own), by_name(shared), {}
    for path, keys in objects.items():
        parent = path.lstrip(".")
        prefix = f"{parent}." if parent else ""
        left = {key for key in keys if prefix + key not in own} - {"schema_version"}
        for name, shape in shapes.items():
            if parent and shape.keys() <= left:
                left -= shape.keys()
                link = f" Has the keys of [{name}](#{name.replace(' ', '-')})."
                likenesses[parent.removesuffix("[]")] = link
        if lacking := sorted(prefix + key for key in left - shared.keys()):
            raise SystemExit(f"meanings.yaml lacks JSON keys of `{command}`: {lacking}")
        found |= {prefix + key: text for key, text in shared.items() if key in left}
    return {key: text + likenesses.get(key, "") for key, text in found.items()}


def json_table(keys):
    """Keys of one object that share a meaning share a row."""
    rows = {}
    for key, text in keys.items():
        rows.setdefault((key.rpartition(".")[0], text), []).append(key)
    in_order = sorted(rows.items(), key=lambda row: row[1][0].replace("[]", "").split("."))
    return table(["Key", "Meaning"], ([code(names), text] for (_, text), names in in_order))


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
