"""Run a small campaign on a folder, through the ordinary coordinator."""

import json
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.builder import build_package
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.evidence.cells import campaign_rows
from imread_benchmark.measure.coordinator import run_campaign
from imread_benchmark.measure.session import open_session
from imread_benchmark.plans.reader import read_plan


@contextmanager
def campaigns(folder):
    """Yields a function from a plan's contents to its cells, by decoder and thread count."""
    with TemporaryDirectory() as scratch, open_session(Path(scratch), Progress()) as session:
        with open_source(Path(folder)) as source:
            items = {"images": source.read_all(Progress())}
            package = build_package("benchmark", items, Path(scratch), {})

        def measure(**plan):
            path = Path(scratch, "plan.yaml")
            path.write_text(json.dumps(plan))
            outcome = run_campaign(read_plan(path, package.path), session)
            if outcome.failed:
                raise SystemExit(outcome.failed[0].cause)
            cells = [row.cell for row in campaign_rows(outcome.evidence, outcome.record)]
            return {(cell.config.decoder, cell.config.threads): cell for cell in cells}

        yield measure


def ratio_text(ratio):
    return "{:.3f} ({:.3f} to {:.3f})".format(ratio.value, *ratio.interval)
