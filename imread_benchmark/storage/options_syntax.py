"""Parse a trainer's options file with its format's library, and write lines for it."""

import json
import tomllib
from pathlib import Path

import json5

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.yamlfile import Node, YamlFile, read_limited, read_yaml

YAML, JSON, TOML = "YAML", "JSON", "TOML"
_BY_SUFFIX = {".json": JSON, ".jsonc": JSON, ".json5": JSON, ".toml": TOML}


def syntax_of(path: Path) -> str:
    return _BY_SUFFIX.get(path.suffix.lower(), YAML)


def parse_options(path: Path) -> YamlFile:
    """As a tree of text, whatever the syntax. traiNNer's JSON has comments and trailing commas."""
    if (syntax := syntax_of(path)) == YAML:
        return read_yaml(path)
    data = read_limited(path)
    try:
        text = data.decode(json.detect_encoding(data))
        return YamlFile(path, _node(tomllib.loads(text) if syntax == TOML else json5.loads(text)))
    except RecursionError:
        raise InputError(f"{path}: nested too deeply", "flatten it") from None
    except ValueError as error:
        cause = str(error).replace("<string>:", "line ")
        raise InputError(
            f"{path}: not valid {syntax}: {cause}", "fix it, and save it as UTF-8"
        ) from error


def _node(value: object) -> Node:
    if isinstance(value, dict):
        return Node({key: _node(item) for key, item in value.items()}, 0)
    if isinstance(value, list):
        return Node([_node(item) for item in value], 0)
    if value is None:
        return Node(None, 0)
    # json5 leaves the two escapes of one character, such as an emoji, apart.
    return Node(str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace"), 0)


def option_line(syntax: str, key: str, value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)  # JSON's quoting is YAML's and TOML's too
    if syntax != TOML:
        return f'"{key}": {text},' if syntax == JSON else f"{key}: {text}"
    if isinstance(value, dict):
        text = f"{{ {', '.join(option_line(TOML, *pair) for pair in value.items())} }}"
    return f"{key} = {text}"
