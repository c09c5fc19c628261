"""`schemas`: JSON Schemas for editors."""

from pathlib import Path
from typing import Annotated

from imread_benchmark.jobs.arguments import path_option, print_json

_OUR_SCHEMA = r'\{\r?\n "\$schema": "https://json-schema.org/draft/2020-12/schema",\r?\n "'


def schemas(output_dir: Annotated[Path, path_option("Where the schemas go.")]) -> None:
    """Write the JSON Schemas of plans, publication specs and bundles."""
    from imread_benchmark.cli.json_schemas import schemas as generate
    from imread_benchmark.core.files import check_ours, write_atomic

    generated = generate()
    for name in generated:
        check_ours(output_dir / name, _OUR_SCHEMA, "move it, or give another --output-dir")
    for name, data in generated.items():
        write_atomic(output_dir / name, data)
    print_json({"output_dir": output_dir, "files": sorted(generated)})
