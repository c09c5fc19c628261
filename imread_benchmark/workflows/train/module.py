"""Write a measured pipeline as a module: calls of the parts that were timed, then their source."""

from collections.abc import Collection

from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows import snippets
from imread_benchmark.workflows.export import standalone

MARK = '"""Written by imread-benchmark train compare'

_CALLS = """\
from functools import partial
from imread_benchmark.formats.images import read_rgb
from imread_benchmark.layouts.folders import FileReader
from imread_benchmark.pipeline.examples import Examples
{imports}
def make_loader({roots}, batch_size={batch_size}):
    settings = dict({settings})
    return {loader}(Images({roots}), batch_size, **settings)

def Images({roots}):
    transforms = [{transforms}]
    return Examples({dataset})

def files_in(root):
    return FileReader(str(root), to_pixels)

def to_pixels(data):
    return read_rgb(data, {decode})
"""
_KEEP_MEMORY = """\
from imread_benchmark.pipeline.decoding import keep_freed_memory

keep_freed_memory()
"""
_AMONG_JPEGS = """\
from imread_benchmark.formats.with_pillow import rgb_among_jpegs

_other_rgb = rgb_among_jpegs
"""


def module_text(
    config: Configuration,
    recipe: str | None,
    reference_recipe: str,
    lr_name: str | None,
    formats: Collection[str] | None = None,
) -> str:
    """`formats` are the dataset's. Without them, the module reads all."""
    pipeline = config.pipeline
    assert pipeline
    if pipeline.reduced_side:
        recipe = load_adapter(config.decoder).decoder.reduced_recipe or ""
        recipe = recipe.replace("(data, least)", f"(data, least={pipeline.reduced_side})")
    decoding, decode = snippets.decode_parts(config.decoder, recipe, reference_recipe)
    parts = [
        _calls(pipeline, decode, lr_name),
        snippets.LOAD_IMAGE.format(decode="to_pixels"),
        *decoding,
    ]
    if pipeline.decoding.allocator:
        parts.append(_KEEP_MEMORY)
    is_all_jpeg = formats is not None and set(formats) == {"jpeg"}
    text = standalone("".join(parts), formats, {"_other_rgb": _AMONG_JPEGS} if is_all_jpeg else {})
    gives = "(FOLDER) gives (images, labels)"
    if pipeline.scale:
        gives = '(HR, LR) gives {"hr": images, "lr": images}'
    return (
        f"{MARK}, which replaces it: copy it before you change it.\n\n{pipeline_name(config)}\n\n"
        f"make_loader{gives}.\nImages are uint8 (N, 3, H, W): divide them by 255 on the device.\n"
        f'torch.manual_seed and random.seed together fix the batches.\n"""\n\n{text}'
    )


def _calls(pipeline: Pipeline, decode: str, lr_name: str | None) -> str:
    loader, transforms = pipeline.engine.loader, [part.function for part in pipeline.transforms]
    dataset = Call("imread_benchmark.pipeline.datasets:Singles", {})
    readers = ["files_in(root)"]
    if pipeline.scale:
        pairing = {"scale": pipeline.scale, "lr_name": lr_name or "{}"}
        dataset = Call("imread_benchmark.pipeline.datasets:Pairs", pairing)
        readers.append("files_in(lr_root)")
    elif pipeline.decoding.image_folder:
        dataset = Call(
            "imread_benchmark.pipeline.image_folder:ImageFolderSingles", {"checks": True}
        )
        transforms = [part.in_torchvision for part in pipeline.transforms]
    partials = (f"partial({', '.join([call.name, *call.keywords])})" for call in transforms)
    return _CALLS.format(
        imports="".join(call.import_line for call in (loader, dataset, *transforms)),
        roots="root, lr_root" if pipeline.scale else "root",
        batch_size=pipeline.engine.batch_size,
        settings=", ".join(["shuffle=True", *loader.keywords]),
        loader=loader.name,
        transforms=", ".join(partials),
        dataset=f"{dataset.name}({', '.join([*readers, 'transforms', *dataset.keywords])})",
        decode=decode,
    )
