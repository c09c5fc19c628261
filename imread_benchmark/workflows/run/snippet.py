"""The few lines of Python that apply a recommendation."""

import textwrap

from imread_benchmark.plans.plan import Configuration
from imread_benchmark.protocols.loader_supply import LoaderSettings
from imread_benchmark.workflows import snippets


def python_for(
    config: Configuration, recipe: str | None, reference_recipe: str, *, only_jpeg: bool = False
) -> str:
    """Define `load_image(path)` and, for a loader, `make_loader(dataset)`."""
    parts = snippets.load_image(config.decoder, recipe, reference_recipe, only_jpeg=only_jpeg)
    if config.workers is not None:
        parts.append(_loader(LoaderSettings.model_validate(config.settings)))
    header = f"# In the environment '{config.environment}':\n" * bool(config.environment)
    return header + snippets.joined(parts)


def _loader(settings: LoaderSettings) -> str:
    arguments = [f"batch_size={settings.batch_size}", "shuffle=True"]
    arguments.append(f"num_workers={settings.workers}")
    if settings.workers:
        arguments.append("persistent_workers=True")
    if settings.multiprocessing_start_method:
        arguments.append(f'multiprocessing_context="{settings.multiprocessing_start_method}"')
    call = textwrap.fill(
        f"DataLoader(dataset, {', '.join(arguments)})",
        width=80,
        initial_indent="    return ",
        subsequent_indent=" " * 22,
    )
    return (
        "from torch.utils.data import DataLoader\n"
        f"def make_loader(dataset):  # its __getitem__ calls load_image\n{call}\n"
    )
