"""`dataset`: examine images, build packages, and move them between machines."""

from imread_benchmark.cli.dataset import build, examine, transfer
from imread_benchmark.cli.shared import command_group

app = command_group("Examine images; build and move immutable packages.")
app.command()(examine.inspect)
app.command()(examine.check)
app.command()(build.package)
app.command()(build.fodb_package)
app.command()(build.controlled_package)
app.command()(transfer.publish)
app.command()(transfer.materialize)
