"""Read a plan's matrix, whose keys are the installed decoders and the known protocols."""

from collections.abc import Iterator

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.typed import validate_section
from imread_benchmark.core.yamlfile import Node, YamlFile
from imread_benchmark.decoders.registry import environment_of, load_adapter, normal_name
from imread_benchmark.plans.protocols.registry import PROTOCOLS
from imread_benchmark.plans.schema import DecoderSection, Matrix


def read_matrix(file: YamlFile) -> Matrix:
    """What is sound of the matrix. Its mistakes are noted in `file`."""
    node = file.root.child("matrix") or Node(None, file.root.line)
    for key, value in node.value.items() if isinstance(node.value, dict) else ():
        if key not in Matrix.model_fields:
            fix = suggest(key, Matrix.model_fields)
            file.note(value.line, f"unknown key '{key}' in matrix", fix)
    decoders = {}
    for name, where, value in _named(file, node, "decoders"):
        section = validate_section(DecoderSection, value.plain(), file, *where)
        try:
            adapter = load_adapter(name)
        except InputError as error:
            file.note(value.line, error.message, error.fix)
            continue
        if section and set(section.threads) != {"default"} and not adapter.decoder.read_threads:
            message = f"{name} cannot set a thread count and read it back"
            file.note(file.line_of(*where, "threads"), message, "write threads: [default]")
        elif section:
            decoders[name] = section
    protocols = {}
    for name, where, value in _named(file, node, "protocols"):
        if name not in PROTOCOLS:
            file.note(value.line, f"unknown protocol '{name}'", suggest(name, PROTOCOLS))
        elif settings := validate_section(PROTOCOLS[name].section, value.plain(), file, *where):
            protocols[name] = settings
            for decoder in decoders:
                # Its torch would run the step too, and the ceiling is measured with ours.
                is_foreign = environment_of(decoder) and PROTOCOLS[name].step
                if is_foreign or not PROTOCOLS[name].admits(load_adapter(decoder).contract):
                    message = f"{decoder} cannot be measured in {name}"
                    file.note(value.line, message, f"give {decoder} a plan without {name}")
    return Matrix(decoders=decoders, protocols=protocols)


def _named(file: YamlFile, matrix: Node, key: str) -> Iterator[tuple[str, tuple[str, ...], Node]]:
    """The entries of a mapping by lower-case name. A list of names is one with no settings."""
    node = matrix.child(key) or Node(None, matrix.line)
    entries = []
    if isinstance(node.value, dict):
        entries = list(node.value.items())
    elif not node.value:
        file.note(node.line, f"the plan has no matrix.{key}", "name at least one there")
    else:
        for item in node.value if isinstance(node.value, list) else [node]:
            if isinstance(item.value, str):
                entries.append((item.value, Node(None, item.line)))
            else:
                fix = "remove the dash, and write 'name: {settings}'"
                file.note(item.line, f"a list under matrix.{key} holds only names", fix)
    if node.value == {}:
        file.note(node.line, f"matrix.{key} is empty", "name at least one there")
    seen: dict[str, int] = {}
    for typed, value in entries:
        name = normal_name(typed)
        if name in seen:
            file.note(value.line, f"duplicate key '{typed}'", f"see line {seen[name]}")
        else:
            seen[name] = value.line
            yield name, ("matrix", key, typed), value
