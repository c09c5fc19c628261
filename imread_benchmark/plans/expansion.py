"""From a matrix to its configurations, and back."""

from collections.abc import Iterable, Iterator

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.decoders.registry import (
    REFERENCE,
    lead,
    library_of,
    load_adapter,
    module_digest,
)
from imread_benchmark.formats.images import format_title
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.protocols.protocol import Planned
from imread_benchmark.plans.protocols.registry import PROTOCOLS
from imread_benchmark.plans.schema import DecoderSection, Matrix

MAXIMUM_CONFIGURATIONS = 2000

Decoders = list[tuple[str, int | None]]
"""Each with its threads."""


def configurations(matrix: Matrix) -> tuple[Configuration, ...]:
    """Every combination, once: profiles that differ only in their workers' settings meet at 0."""
    found: dict[str, Configuration] = {}
    for config in _combinations(matrix):
        found[config.choice] = config
        if len(found) > MAXIMUM_CONFIGURATIONS:
            message = f"over the limit of {MAXIMUM_CONFIGURATIONS:,} configurations"
            raise InputError(message, "split the plan")
    return tuple(found.values())


def configuration(
    protocol_id: str, decoder: str, threads: int | None = None, pipeline: Pipeline | None = None
) -> Configuration:
    revisions = sum(part.REVISION for part in pipeline.parts) if pipeline else 0
    module = pipeline.model.users_module if pipeline and pipeline.model else None
    return Configuration(
        protocol_id=protocol_id,
        method_version=PROTOCOLS[protocol_id].method_version + revisions,
        decoder=decoder,
        threads=threads,
        settings=pipeline.settings if pipeline else {},
        code_digest=load_adapter(decoder).code_digest,
        model_digest=module_digest(module) if module else None,
    )


def _combinations(matrix: Matrix) -> Iterator[Configuration]:
    decoders = [
        (decoder, None if threads == "default" else threads)
        for decoder, options in matrix.decoders.items()
        for threads in dict.fromkeys(options.threads)
    ]
    for protocol_id, section in matrix.protocols.items():
        if not PROTOCOLS[protocol_id].source:
            yield from (configuration(protocol_id, *decoder) for decoder in decoders)
        for planned in dict.fromkeys(section.expand()):
            for decoder in _measured_with(planned, decoders):
                yield configuration(protocol_id, *decoder, planned.pipeline)


def _measured_with(planned: Planned, decoders: Decoders) -> Decoders:
    """What decodes nothing is measured once, and the rest by the decoders that can read it so."""
    pipeline, named = planned
    if not (source := pipeline.on_disk):
        return decoders
    if named and named not in (names := [name for name, _ in decoders]):
        message = f"a profile names {named}, which is not among the plan's decoders"
        raise InputError(message, suggest(named, names))
    if source.container.pre_decoded or pipeline.is_ceiling:
        return [lead(decoders)]
    able = [pair for pair in decoders if named in (None, pair[0]) and _reads(pair[0], pipeline)]
    held = source.stored_as.image_format
    if able or (named and held):
        return able
    if held:
        files = f"{format_title(held)}s"
        message = f"the layout {source.layout} holds {files}, which none of the decoders reads"
        raise InputError(message, "add opencv or pillow")
    if pipeline.decoding.image_folder:
        raise InputError("image_folder decodes with Pillow", "give it the decoder pillow")
    raise InputError("reduced_decode has no decoder", "give it pillow or simplejpeg")


def _reads(name: str, pipeline: Pipeline) -> bool:
    decoder = load_adapter(name).decoder
    if pipeline.decoding.image_folder:
        return library_of(name) == REFERENCE or "decode" in pipeline.decoding.fix_names
    if pipeline.decoding.reduced_decode:
        return bool(decoder.reduced_recipe)
    held = pipeline.on_disk.stored_as.image_format if pipeline.on_disk else None
    return not held or decoder.contract.reads(held)


def matrix_of(configs: Iterable[Configuration]) -> Matrix:
    """The smallest matrix that holds these. Without a layout, each decoder gets each pipeline."""
    threads: dict[str, set[int]] = {}
    planned: dict[str, list[Planned]] = {}
    for config in configs:
        threads.setdefault(config.decoder, set()).add(config.threads or 0)
        pipelines = planned.setdefault(config.protocol_id, [])
        if config.pipeline:
            pipelines.append(Planned(config.pipeline, config.decoder if config.decodes else None))
    return Matrix(
        decoders={
            name: DecoderSection(threads=[count or "default" for count in sorted(counts)])
            for name, counts in sorted(threads.items())
        },
        protocols={key: PROTOCOLS[key].section.of(planned[key]) for key in sorted(planned)},
    )
