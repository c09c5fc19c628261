"""`dataset`: examine and convert images, build packages, and move them between machines."""

from imread_benchmark.jobs.arguments import command_group
from imread_benchmark.prepare.cli import build, convert, examine, transfer

app = command_group("Examine and convert images; build and move immutable packages.")
_BUILDERS = (build.package, build.fodb_package, build.controlled_package)
_TRANSFERS = (transfer.publish, transfer.materialize)
for _command in (examine.inspect, examine.check, *_BUILDERS, *convert.COMMANDS, *_TRANSFERS):
    app.command()(_command)
