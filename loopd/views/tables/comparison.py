"""A comparison as tables."""

from dataclasses import replace

from loopd.results.compare import Comparison, Difference
from loopd.results.compare.ledger import Entry, not_aligned
from loopd.text import count, some
from loopd.views.names import short_names
from loopd.views.tables import Row, Table

_WORST_FIRST = ("not aligned", "unknown", "aligned")
_SHORT = 40  # characters
_MOST_SCENARIOS = 10


def comparison_tables(comparison: Comparison) -> list[Table]:
    short = short_names({comparison.a.name, comparison.b.name}, _SHORT)
    names = {"A": f"A: {short[comparison.a.name]}", "B": f"B: {short[comparison.b.name]}"}
    tables = [_figures(comparison, names), _scenarios(comparison), _ledger(comparison.ledger), _flipped(comparison)]
    return [
        replace(table, rows=[{names.get(header, header): cell for header, cell in row.items()} for row in table.rows])
        for table in tables
    ]


def _figures(comparison: Comparison, names: dict[str, str]) -> Table:
    sides = {"A": comparison.a, "B": comparison.b}
    rows: list[Row] = [
        _paired("Driving score, paired", comparison.driving_score),
        _paired("Success %, paired", comparison.success_rate),
    ]
    if scored := {letter: side.totals for letter, side in sides.items() if not side.under_way}:
        which = "all tasks" if any(side.tested_under for side in sides.values()) else "official"
        rows.append({"Figure": f"Driving score, {which}", **{side: scored[side].driving_score for side in scored}})
        rows.append({"Figure": f"Success %, {which}", **{side: scored[side].success_rate for side in scored}})
    caption = f"{count(comparison.pairs, 'pair')} on {count(comparison.routes, 'route')}: {comparison.verdict}."
    if comparison.decided_after:
        caption += f" A race would have known after {count(comparison.decided_after, 'task')}, in the median order."
    if warning := not_aligned(comparison.ledger):
        caption += f" {warning}"
    if others := comparison.other_routes:
        caption += f" These only share an id: {some((f'route {route} {how}' for route, how in others.items()), 3)}."
    return Table("Comparison", rows, caption, {names[letter]: side.remarks for letter, side in sides.items()})


def _paired(figure: str, each: Difference) -> Row:
    return {"Figure": figure, "A": each.a, "B": each.b, "B - A": each.difference, "95% interval": each.interval}


def _scenarios(comparison: Comparison) -> Table:
    differing = [each for each in comparison.scenarios if abs(each.difference) >= 0.005]
    rows: list[Row] = [
        {
            "Scenario": each.scenario,
            "Routes": each.routes,
            "A": each.a,
            "B": each.b,
            "B - A": each.difference,
            "Part of the whole": each.contribution,
        }
        for each in differing[:_MOST_SCENARIOS]
    ]
    caption = "The parts add up to the paired difference. A type has few routes, so take these as hints, not as tests."
    if rest := differing[_MOST_SCENARIOS:]:
        caption += f" Together, {count(len(rest), 'other type')} give {sum(each.contribution for each in rest):z.2f}."
    return Table("Where the difference lies", rows if len(comparison.scenarios) > 1 else [], caption)


def _ledger(entries: list[Entry]) -> Table:
    rows: list[Row] = [
        {"Item": entry.item, "State": entry.state, "A": _values(entry.a, entry.b), "B": _values(entry.b, entry.a)}
        for entry in sorted(entries, key=lambda entry: _WORST_FIRST.index(entry.state))
        if entry.a or entry.b
    ]
    unknown = "; ".join(entry.item for entry in entries if not entry.a and not entry.b)
    everything: list[Row] = [{"Item": "All", "State": "unknown"}]
    return Table("Ledger", rows or everything, unknown and f"On both sides unknown: {unknown}.")


def _values(own: list[str], others: list[str]) -> str:
    """A short list is shown in full. For a long one, show only the values that the other side lacks."""
    if len(listed := ", ".join(own)) <= _SHORT or len(own) == 1:
        return listed or "unknown"
    apart = sorted(set(own) - set(others))
    if len(apart) == len(own):
        return some(own, 12 if others else 2)
    in_common = len(own) - len(apart)
    return f"{some(apart, 12)}; and {in_common} in common" if apart else f"{in_common} in common"


def _flipped(comparison: Comparison) -> Table:
    rows: list[Row] = [
        {"Route": flip.route, "Seed": flip.seed, "Succeeds in": flip.succeeded.upper(), "A": flip.a, "B": flip.b}
        for flip in sorted(comparison.flipped, key=lambda flip: flip.b - flip.a)
    ]
    return Table("Routes that flipped", rows)
