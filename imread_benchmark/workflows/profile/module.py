"""Write a fix as `faster.py`: a function with its settings, then the code that was timed."""

from imread_benchmark.analysis.script_profile import Fix
from imread_benchmark.report.script_profile import change_words
from imread_benchmark.workflows.export import standalone
from imread_benchmark.workflows.profile.search import Offer

MODULE, MARK = "faster.py", '"""Written by imread-benchmark profile'
_CALLS = """\
from imread_benchmark.script.fix.loader import describe, digest_of, rewritten_if_same

PROFILED = {kind!r}
DIGEST = {digest!r}
CHANGES = {words!r}

def speed_up(loader):
    return rewritten_if_same(loader, DIGEST, {changes!r}, workers={workers!r})
"""


def module_text(fix: Fix, offer: Offer) -> str:
    workers = fix.fixed.config.workers if "workers" in fix.contributions else None
    calls = _CALLS.format(
        kind=offer.description.partition("\n")[0],
        digest=offer.digest,
        words="; ".join(change_words(name, fix) for name in fix.contributions),
        changes={name: value for name, value in offer.changes.items() if name in fix.contributions},
        workers=workers,
    )
    return f'{MARK}. Use it as `loader = speed_up(loader)`."""\n\n{standalone(calls, (), {})}'
