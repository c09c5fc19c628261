"""`schemas`: JSON Schemas for editors."""

from pathlib import Path
from typing import Annotated

from imread_benchmark.cli.shared import path_option, print_json


def schemas(output_dir: Annotated[Path, path_option("Where the schemas go.")]) -> None:
    """Write the JSON Schemas of plans, publication specs and bundles."""
    from imread_benchmark.core.files import write_atomic
    from imread_benchmark.workflows.schemas import schemas as generate

    generated = generate()
    for name, data in generated.items():
        write_atomic(output_dir / name, data)
    print_json({"output_dir": output_dir, "files": sorted(generated)})
