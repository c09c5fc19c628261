"""Write a fix as `faster.py`: a function with its settings, then the code that was timed."""

from imread_benchmark.analysis.script_profile import Fix
from imread_benchmark.pipeline.fix.catalogue import WORKERS, calls_of
from imread_benchmark.report.changes import change_words
from imread_benchmark.workflows.export import changes_text, standalone
from imread_benchmark.workflows.profile.offer import Offer

MODULE, MARK = "faster.py", '"""Written by imread-benchmark profile'
_CALLS = """\
from imread_benchmark.pipeline.fix.loader import describe, digest_of, rewritten_if_same

PROFILED = {kind!r}
DIGEST = {digest!r}
CHANGES = {words!r}

def speed_up(loader):
    return rewritten_if_same(loader, DIGEST, chosen_changes(), workers={workers!r})
"""


def module_text(fix: Fix, offer: Offer) -> str:
    before, after = fix.present.config.workers, fix.fixed.config.workers
    calls = _CALLS.format(
        kind=offer.description.partition("\n")[0],
        digest=offer.digest,
        words="; ".join(change_words(name, fix.fixed.config) for name in fix.contributions),
        workers={} if before == after else {before: after},
    )
    names = (name for name in fix.contributions if name != WORKERS)
    calls += changes_text(calls_of(names, offer.library), composes=repr(offer.composes))
    return f'{MARK}. Use it as `loader = speed_up(loader)`."""\n\n{standalone(calls, (), {})}'
