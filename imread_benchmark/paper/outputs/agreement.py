"""How rank in `decode-memory` agrees with rank in `loader-supply`, and what trusting it costs."""

from collections.abc import Iterable, Iterator

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.sweep import sweeps
from imread_benchmark.paper.agreement import Agreement, agreement, ranks
from imread_benchmark.paper.outputs import output
from imread_benchmark.paper.outputs.output import Output, Record
from imread_benchmark.paper.selection import Selection
from imread_benchmark.plans.protocols.registry import DECODE_MEMORY, LOADER_SUPPLY
from imread_benchmark.report.charts import Line, LineChart, Point, point_mark
from imread_benchmark.report.names import Labels, decoder_text, settings_parts
from imread_benchmark.report.tables import Entry, Table

_HEADER = (
    "Loader",
    "Fastest decoding",
    "Fastest loader",
    "Decoders",
    "Spearman",
    "First over second, in the loader",
    "Shown slower",
)
_RANKS = "Ranks are of mean rates, so near ties fall either way."
_BIAS = (
    "The fastest loader is picked on these same blocks, which overstates the cost. The last column "
    "allows for that: it says yes only at a one-sided 5% over all of that row's comparisons."
)


def agreement_output(selection: Selection) -> Output:
    result, plots, margin = Output(), [], selection.margin
    names: dict[str, int] = {"decoding": 0}
    lacking: list[str] = []
    for decoding, loader in _pairs(selection):
        place = selection.place(loader)
        shared = Labels.of((row[-1] for row in sweeps(loader.configs)), workers=False).shared
        found = _agreements(decoding, loader, shared)
        if not found:
            message = f"agreement: no two decoders of {place} have runs in both protocols"
            raise selection.spec.error("outputs", message, "select more decoders, or leave it out")
        rows = [_row(name, found[name], decoding, loader, margin) for name in found]
        subject = output.with_settings(LOADER_SUPPLY.name, shared)
        caption = f"Choosing by {DECODE_MEMORY.name}, judged in {subject}: {place}."
        left_out = _left_out(decoding, loader, found.values())
        lacking += [f"In {place}: {text}" for text in left_out]
        notes = [f"{_RANKS} {_BIAS}", *left_out, *output.method_notes([decoding, loader])]
        result.tables.append(Table(caption, _HEADER, rows, notes, text_columns=3))
        result.records += [_record(selection, decoding, loader, row) for row in found.values()]
        plots.append((place, _lines(found, names, decoding, loader)))
    ticks = {float(x): name.replace(" ", "\n") for name, x in names.items()}
    note = " ".join([_RANKS, *lacking, *output.method_notes(selection.first_stages())])
    result.charts[""] = LineChart(plots, "", "rank (1 is the fastest)", note, ticks, ranks=True)
    return result


def _pairs(selection: Selection) -> Iterator[tuple[Panel, Panel]]:
    decoding = {selection.title(p): p for p in selection.first_stages(DECODE_MEMORY.name)}
    loaders = {selection.title(p): p for p in selection.first_stages(LOADER_SUPPLY.name)}
    if not loaders or decoding.keys() != loaders.keys():
        raise selection.spec.error(
            "outputs",
            "agreement needs both decode-memory and loader-supply, for each platform and workload",
            "select both, and write claim_scope: [decoder-capacity, loader-supply]",
        )
    for (platform, workload), loader in loaders.items():
        pair = (decoding[platform, workload], loader)
        fields = ("environment.environment_id", "runner.runner_id", "support_set_id")
        selection.check_alike(f"the agreement on {workload} and {platform}", pair, fields)
        yield pair


def _agreements(decoding: Panel, loader: Panel, shared: list[str]) -> dict[str, Agreement]:
    """One for each setting of the DataLoader, by what sets it apart."""
    ordered = sorted(loader.cells, key=lambda c: (c.config.workers or 0, c.config.settings_key))
    found = {}
    for cells in group_by(ordered, lambda cell: cell.config.settings_key).values():
        if row := agreement(decoding.cells, cells):
            found[", ".join(p for p in settings_parts(row.chosen.config) if p not in shared)] = row
    return found


def _blocks(found: Agreement, side: int) -> int:
    """Those that every decoder has."""
    return len(set.intersection(*(set(pair[side].blocks) for pair in found.pairs)))


def _left_out(decoding: Panel, loader: Panel, found: Iterable[Agreement]) -> list[str]:
    used = {
        row.chosen.config.settings_key: {decoder_text(c.config) for c, _ in row.pairs}
        for row in found
    }
    planned = dict.fromkeys(map(decoder_text, (*decoding.configs, *loader.configs)))
    names = [name for name in planned if any(name not in present for present in used.values())]
    rows = len({config.settings_key for config in loader.configs} - used.keys())
    notes = [f"Left out of some rows, for want of runs: {'; '.join(names)}."] if names else []
    if rows:
        notes.append(f"{plural(rows, 'loader setting')} had too few decoders for a row.")
    return notes


def _row(name: str, found: Agreement, decoding: Panel, loader: Panel, margin: float) -> list[Entry]:
    cost = output.ratio_parts(found.cost, margin)[:2] if found.cost else ("the same",)
    marks = output.caveats(decoding, _blocks(found, 0), found.cost)
    marks += output.caveats(loader, _blocks(found, 1))
    runner_up = "[the fastest has no loader run]" if found.lacks_winner else ""
    untested = found.cost and not found.cost.interval
    return [
        name,
        (decoder_text(found.chosen.config), runner_up),
        decoder_text(found.fastest.config),
        f"{len(found.pairs)} of {len(decoding.configs)}",
        "too few" if found.spearman is None else f"{found.spearman:.2f}",
        (*cost, *dict.fromkeys(marks)),
        "untested" if untested else "yes" if found.shown_slower else "no",
    ]


def _record(selection: Selection, decoding: Panel, loader: Panel, found: Agreement) -> Record:
    ratio = output.ratio_record(found.cost, selection.margin)
    config = output.config_columns(found.chosen.config)
    return {
        **output.place_columns(selection, loader),
        **{key: config[key] for key in ("workers", "settings")},
        "decoders": len(found.pairs),
        "planned_decoders": len(decoding.configs),
        "lacks_fastest_decoding": found.lacks_winner,
        "spearman": found.spearman,
        "fastest_decoding": decoder_text(found.chosen.config),
        "fastest_loader": decoder_text(found.fastest.config),
        "ratio": found.cost.value if found.cost else 1.0,
        **{key: ratio[key] for key in ("low", "high", "paired")},
        "shown_slower": None if found.cost and not found.cost.interval else found.shown_slower,
        "lengthened": decoding.lengthened or loader.lengthened,
        "decoding_blocks": _blocks(found, 0),
        "planned_decoding_blocks": decoding.record.repetitions,
        "loader_blocks": _blocks(found, 1),
        "planned_loader_blocks": loader.record.repetitions,
    }


def _lines(
    found: dict[str, Agreement], names: dict[str, int], decoding: Panel, loader: Panel
) -> list[Line]:
    """`names` gives each column its place, the same in every plot."""
    widest = max(found.values(), key=lambda row: len(row.pairs))
    columns = {"decoding": [cell for cell, _ in widest.pairs]}
    columns |= {name: [cell for _, cell in row.pairs] for name, row in found.items()}
    points: dict[str, list[Point]] = {}
    for name, cells in columns.items():
        x, panel = names.setdefault(name, len(names)), decoding if name == "decoding" else loader
        for cell, rank in zip(cells, ranks([c.images_per_second for c in cells]), strict=True):
            points.setdefault(decoder_text(cell.config), []).append(
                Point(x, rank, None, point_mark(panel, cell))
            )
    return [Line(label, sorted(line, key=lambda point: point.x)) for label, line in points.items()]
