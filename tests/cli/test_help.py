import pytest
from typer.testing import CliRunner

from imread_benchmark.cli.app import app

GROUPS = [group.name for group in app.registered_groups if group.name != "internal"]


@pytest.mark.parametrize("group", GROUPS)
def test_each_summary_is_whole_on_its_line_at_80_columns(group):
    # Of a terminal's 80 columns, typer uses 78.
    shown = CliRunner().invoke(app, [group, "--help"], terminal_width=78).output
    summaries = shown.partition("Commands:\n")[2].splitlines()
    assert summaries
    assert [line for line in summaries if line.endswith("...") or not line.endswith(".")] == []
