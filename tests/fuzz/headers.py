"""Coverage-guided fuzzing of everything that reads an untrusted file's headers.

./dev uv run --with atheris python -m tests.fuzz.headers CORPUS -max_total_time=300 -timeout=2
"""

import sys
from collections import Counter
from pathlib import Path

import atheris

from tests import images, specimens

with atheris.instrument_imports(include=["imread_benchmark.datasets", "imread_benchmark.formats"]):
    from imread_benchmark.datasets.builder import NewItem
    from imread_benchmark.datasets.descriptor import ItemDescriptor, describe
    from imread_benchmark.datasets.inspection import Inspection


def one_input(data):
    descriptor, tables = describe(data)
    assert ItemDescriptor.model_validate_json(descriptor.model_dump_json()) == descriptor
    assert all(len(table) == 64 for table in tables)
    Inspection(Counter()).add(NewItem("a.jpg", None, data))


if __name__ == "__main__":
    images.write_folder(Path(sys.argv[1]), images.awkward() | specimens.plain())
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
