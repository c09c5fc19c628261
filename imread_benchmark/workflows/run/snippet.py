"""The few lines of Python that apply a recommendation."""

import textwrap

from imread_benchmark.pipeline.parts import Engine
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.workflows import snippets


def python_for(
    config: Configuration, recipe: str | None, reference_recipe: str, *, only_jpeg: bool = False
) -> str:
    """Define `load_image(path)` and, for a loader, `make_loader(dataset)`."""
    parts = snippets.load_image(config.decoder, recipe, reference_recipe, only_jpeg=only_jpeg)
    if config.pipeline:
        parts.append(_make_loader(config.pipeline.engine))
    header = f"# In the environment '{config.environment}':\n" if config.environment else ""
    return header + snippets.joined(parts)


def _make_loader(engine: Engine) -> str:
    loader = engine.loader
    arguments = ["dataset", f"batch_size={engine.batch_size}", "shuffle=True", *loader.keywords]
    call = textwrap.fill(
        f"{loader.name}({', '.join(arguments)})".replace("'", '"'),
        width=80,
        initial_indent="    return ",
        subsequent_indent=" " * 22,
    )
    signature = "def make_loader(dataset):  # its __getitem__ calls load_image"
    return f"{loader.import_line}{signature}\n{call}\n"
