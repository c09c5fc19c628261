"""Write a measured pipeline as a module: calls of the parts that were timed, then their source."""

from collections.abc import Collection

from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.fix.catalogue import DECODE, calls_of
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows import snippets
from imread_benchmark.workflows.export import changes_text, standalone

MARK = '"""Written by imread-benchmark train compare'

_CALLS = """\
from functools import partial
from imread_benchmark.formats.images import read_rgb
from imread_benchmark.layouts.folders import FileReader
from imread_benchmark.pipeline.examples import Examples, Transformed
{imports}
def make_loader({roots}, batch_size={batch_size}, sampler=None, transform=None):
    settings = dict({settings})
    return {loader}(Images({roots}, transform), batch_size, **settings)

def Images({roots}, transform=None):
    steps = [{transforms}]
    images = {dataset}
    return Transformed(images, transform) if transform else images

def files_in(root):
    return FileReader(str(root), to_pixels)

def to_pixels(data):
    return read_rgb(data, {decode})
"""
_FIX_IMPORTS = """\
from torch.utils.data import default_collate
from imread_benchmark.pipeline.fix.loader import FastDataset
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
    if names := pipeline.decoding.fix_names:
        own = {"decode": "decode"} if DECODE in names else {}
        parts += [_FIX_IMPORTS, changes_text(calls_of(n for n in names if n != DECODE), **own)]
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
        "`transform` takes one sample's uint8 image (3, H, W), or a pair's dict.\n"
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
    examples = f"Examples({dataset.name}({', '.join([*readers, 'steps', *dataset.keywords])}))"
    settings = ["sampler=sampler", "shuffle=sampler is None", *loader.keywords]
    if "buffers" in pipeline.decoding.fix_names:
        settings.append("collate_fn=chosen_changes().buffers(default_collate)")
    return _CALLS.format(
        imports="".join(call.import_line for call in (loader, dataset, *transforms)),
        roots="root, lr_root" if pipeline.scale else "root",
        batch_size=pipeline.engine.batch_size,
        settings=", ".join(settings),
        loader=loader.name,
        transforms=", ".join(call.as_partial for call in transforms),
        dataset=f"FastDataset({examples}, chosen_changes())" if pipeline.decoding.fix else examples,
        decode=decode,
    )
