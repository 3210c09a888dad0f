"""A comparison as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from loopd.results.compare import Comparison, Difference, PairedFigures
from loopd.results.compare.ledger import Entry, SharedEntry, not_aligned
from loopd.results.compare.study import Study
from loopd.text import count, some
from loopd.views.names import short_names
from loopd.views.tables import Cell, Obvious, Row, Table

_WORST_FIRST = ("not aligned", "unknown", "aligned")
_SHORT = 40  # characters
_MOST_ROWS = 10


def comparison_tables(comparison: Comparison | Study) -> list[Table]:
    """The tables of a comparison. Empty tables are left out."""
    if isinstance(comparison, Study):
        names = _headers(comparison.a, comparison.b)
        tables = [_agents(comparison), _gaps(comparison), _ledger(comparison.ledger, list(comparison.agents))]
        if (retried := _retried(comparison.agents)).rows:
            tables[1] = retried
    else:
        names = _headers(comparison.a.name, comparison.b.name)
        first, ledger = _figures(comparison, names), _ledger(comparison.ledger)
        if comparison.retried is None:
            tables = [first, _scenarios(comparison), ledger, _flipped(comparison)]
        else:
            tables = [first, _retried({"": comparison}), ledger]
    return [
        replace(table, rows=[{names.get(header, header): cell for header, cell in row.items()} for row in table.rows])
        for table in tables
        if table.rows
    ]


def _headers(a: str, b: str) -> dict[str, str]:
    short = short_names({a, b}, _SHORT)
    return {"A": f"A: {short[a]}", "B": f"B: {short[b]}"}


def _agents(study: Study) -> Table:
    rows = [_agent(name, figures) for name, figures in study.agents.items()]
    caption = f"Driving scores over the paired tasks. A gap is B - A. {_verdict(study)}"
    caption += "".join(f" Left out: {agent}, as {reason}." for agent, reason in study.left_out.items())
    if warning := not_aligned(study.ledger):
        caption += f" {warning}"
    return Table("Agents", rows, caption, {name: _remarks(each) for name, each in study.agents.items()}, splits=True)


def _verdict(study: Study) -> str:
    return f"{study.verdict[0].upper()}{study.verdict[1:]}."


def _agent(name: str, figures: PairedFigures) -> Row:
    score, sides = figures.driving_score, {"A": figures.a, "B": figures.b}
    pairs = f"{figures.pairs} of {max(side.totals.planned for side in sides.values())}"
    row: Row = {"Agent": name, "A": score.a, "B": score.b, "Gap": score.difference, "95% interval": score.interval}
    row |= {"Better": figures.winner and figures.winner.upper(), "Pairs": Obvious(pairs) if figures.whole else pairs}
    row |= {"Success %, A": figures.success_rate.a, "Success %, B": figures.success_rate.b}
    for letter, side in sides.items():
        total = None if side.under_way else side.totals.driving_score
        row[f"All tasks, {letter}"] = Obvious(total) if figures.whole or total is None else total
    return row


def _remarks(figures: PairedFigures) -> list[str]:
    a, b = figures.a.remarks, figures.b.remarks
    remarks = [each if each in b else f"in A, {each}" for each in a] + [f"in B, {each}" for each in b if each not in a]
    if figures.other_routes:
        remarks.append(f"A and B have different routes under the same id: {some(figures.other_routes)}")
    is_unexplained = not figures.driving_score.interval or figures.driving_score.winner != figures.winner
    return [f"between A and B, {figures.verdict}"] * is_unexplained + remarks


def _gaps(study: Study) -> Table:
    clearest = sorted(study.gaps, key=lambda each: (not each.differs, -abs(each.difference)))
    rows: list[Row] = [
        {
            "First": each.first,
            "Second": each.second,
            "Routes": each.routes,
            "Second's gap - first's": each.difference,
            "95% interval": each.interval,
            "Clear": each.differs,
        }
        for each in clearest[:_MOST_ROWS]
    ]
    caption = _verdict(study)
    if len(clearest) > 1:
        caption += f" The {len(clearest)} intervals are widened, so that all hold together in 95% of cases."
    if rest := clearest[_MOST_ROWS:]:
        caption += f" The JSON has the other {len(rest)}."
    return Table("Differences between the gaps", rows, caption)


def _figures(comparison: Comparison, names: dict[str, str]) -> Table:
    sides = {"A": comparison.a, "B": comparison.b}
    rows: list[Row] = [
        _paired("Driving score, paired", comparison.driving_score),
        _paired("Success %, paired", comparison.success_rate),
    ]
    scored = {letter: side.totals for letter, side in sides.items() if not side.under_way}
    if scored and comparison.retried is None:
        which = "all tasks" if any(side.tested_under for side in sides.values()) else "official"
        rows.append({"Figure": f"Driving score, {which}", **{side: scored[side].driving_score for side in scored}})
        rows.append({"Figure": f"Success %, {which}", **{side: scored[side].success_rate for side in scored}})
    caption = f"{count(comparison.pairs, 'pair')} on {count(comparison.routes, 'route')}: {comparison.verdict}."
    if comparison.decided_after:
        caption += (
            f" A race would have found the winner after {count(comparison.decided_after, 'task')} "
            "(the median over random route orders)."
        )
    if warning := not_aligned(comparison.ledger):
        caption += f" {warning}"
    if others := comparison.other_routes:
        caption += (
            f" Same id, but different routes: {some((f'route {route} {how}' for route, how in others.items()), 3)}."
        )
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
        for each in differing[:_MOST_ROWS]
    ]
    caption = (
        "The parts add up to the paired difference. "
        "Each scenario type has few routes, so these figures are hints, not statistical tests."
    )
    if rest := differing[_MOST_ROWS:]:
        caption += f" Together, {count(len(rest), 'other type')} give {sum(each.contribution for each in rest):z.2f}."
    return Table("Difference by scenario type", rows if len(comparison.scenarios) > 1 else [], caption)


def _ledger(entries: Sequence[Entry], agents: Sequence[str] = ()) -> Table:
    def whose(entry: Entry) -> Cell:
        if not isinstance(entry, SharedEntry) or len(entry.agents) == len(agents):
            return Obvious("all")
        return some(entry.agents)

    rows: list[Row] = [
        {
            "Item": entry.item,
            "State": entry.state,
            "Agents": whose(entry),
            "A": _values(entry.a, entry.b),
            "B": _values(entry.b, entry.a),
        }
        for entry in sorted(entries, key=lambda entry: _WORST_FIRST.index(entry.state))
        if entry.a or entry.b
    ]
    unknown = "; ".join(entry.item for entry in entries if not entry.a and not entry.b)
    everything: list[Row] = [{"Item": "All", "State": "unknown"}]
    return Table("Ledger", rows or everything, unknown and f"Unknown on both sides: {unknown}.")


def _values(own: list[str], others: list[str]) -> str:
    """A short list is shown in full. For a long one, show only the values that the other side lacks."""
    if len(listed := ", ".join(own)) <= _SHORT or len(own) == 1:
        return listed or "unknown"
    apart = sorted(set(own) - set(others))
    if len(apart) == len(own):
        return _first(own) if others else some(own, 2)
    in_common = len(own) - len(apart)
    return f"{_first(apart)}; and {in_common} in common" if apart else f"{in_common} in common"


def _first(values: list[str]) -> str:
    """The first values, as many as fit in a narrow table. The JSON output has all of them."""
    fitting = sum(length <= 2 * _SHORT for length in accumulate(len(value) + 2 for value in values))
    return some(values, min(max(fitting, 1), 12))


def _retried(by_agent: Mapping[str, PairedFigures]) -> Table:
    rows: list[Row] = [
        {
            "Agent": agent or Obvious(""),
            "Route": each.route,
            "Seed": each.seed,
            "Before": each.before,
            "After": each.after,
            "Change": each.change,
        }
        for agent, figures in by_agent.items()
        for each in sorted(figures.retried or (), key=lambda each: each.before - each.after)
    ]
    return Table("What changed", rows, "Fixed: the drive is now a success. Broken: it no longer is.")


def _flipped(comparison: Comparison) -> Table:
    rows: list[Row] = [
        {"Route": flip.route, "Seed": flip.seed, "Succeeds in": flip.succeeded.upper(), "A": flip.a, "B": flip.b}
        for flip in sorted(comparison.flipped, key=lambda flip: flip.b - flip.a)
    ]
    return Table("Routes that flipped", rows)
