"""Read a plan's matrix, whose keys are the installed decoders and the known protocols."""

from collections.abc import Iterable, Iterator

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.typed import validate_section
from imread_benchmark.core.yamlfile import Node, YamlFile
from imread_benchmark.decoders.registry import environment_of, load_adapter, normal_name
from imread_benchmark.plans.plan import Configuration
from imread_benchmark.plans.schema import DecoderSection, Matrix
from imread_benchmark.protocols.protocol import DECODER, Settings
from imread_benchmark.protocols.registry import PROTOCOLS

MAXIMUM_CONFIGURATIONS = 2000


def read_matrix(file: YamlFile) -> Matrix:
    """What is sound of the matrix. Its mistakes are noted in `file`."""
    node = file.root.child("matrix") or Node(None, file.root.line)
    for key, value in node.value.items() if isinstance(node.value, dict) else ():
        if key not in Matrix.model_fields:
            file.note(
                value.line, f"unknown key '{key}' in matrix", suggest(key, Matrix.model_fields)
            )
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
                is_foreign = environment_of(decoder) and not PROTOCOLS[name].mixes_environments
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


def configurations(matrix: Matrix) -> tuple[Configuration, ...]:
    """Every combination, once: profiles that differ only in their workers' settings meet at 0."""
    found: dict[str, Configuration] = {}
    decoders = [
        (decoder, None if threads == "default" else threads)
        for decoder, options in matrix.decoders.items()
        for threads in dict.fromkeys(options.threads)
    ]
    for protocol_id, section in matrix.protocols.items():
        protocol = PROTOCOLS[protocol_id]
        for settings in {str(each): each for each in section.expand()}.values():
            for decoder, threads in protocol.readers(settings, decoders):
                config = Configuration(
                    protocol_id=protocol_id,
                    method_version=protocol.version(settings),
                    decoder=decoder,
                    threads=threads,
                    settings={key: value for key, value in settings.items() if key != DECODER},
                    code_digest=load_adapter(decoder).code_digest,
                    model_digest=protocol.code_digest(settings),
                )
                found[config.choice] = config
                if len(found) > MAXIMUM_CONFIGURATIONS:
                    message = f"over the limit of {MAXIMUM_CONFIGURATIONS:,} configurations"
                    raise InputError(message, "split the plan")
    return tuple(found.values())


def matrix_of(configs: Iterable[Configuration]) -> Matrix:
    """The smallest matrix that holds these. Without a layout, each decoder gets each setting."""
    threads: dict[str, set[int]] = {}
    settings: dict[str, list[Settings]] = {}
    for config in configs:
        threads.setdefault(config.decoder, set()).add(config.threads or 0)
        named = {DECODER: config.decoder} if config.placement and config.decodes else {}
        if (own := config.settings | named) not in (
            known := settings.setdefault(config.protocol_id, [])
        ):
            known.append(own)
    return Matrix(
        decoders={
            name: DecoderSection(threads=[count or "default" for count in sorted(counts)])
            for name, counts in sorted(threads.items())
        },
        protocols={key: PROTOCOLS[key].section.of(each) for key, each in sorted(settings.items())},
    )
