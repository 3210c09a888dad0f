"""A paired comparison of two result sets."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from loopd.errors import InputError
from loopd.results.audit import Checked, check
from loopd.results.compare.ledger import Entry, ledger, side
from loopd.results.compare.race import decided_after
from loopd.results.intervals import Interval, grouped, t_interval
from loopd.results.output import Output
from loopd.results.sources.result_set import Key, Result, ResultSet, partner_seeds
from loopd.results.standing import Totals
from loopd.results.traits import route_traits
from loopd.text import some_tasks

FEWEST_DIFFERING = 6  # with fewer routes that differ, even all of them leaning one way happens by chance over 5%

Pair = tuple[Result, Result]


@dataclass(frozen=True)
class Side:
    name: str
    totals: Totals
    """The official figures, over all of its planned tasks."""
    unpaired: list[Key]
    """Its drives that the other side lacks."""
    remarks: list[str]


@dataclass(frozen=True)
class Difference:
    """Over the pairs. A route is one sample, however many seeds drove it."""

    a: float
    b: float
    difference: float
    """B minus A."""
    interval: Interval | None
    """None if too few routes differ."""
    routes_that_differ: int

    @property
    def winner(self) -> Literal["a", "b"] | None:
        if self.interval is None:
            return None
        return "b" if self.interval.low > 0 else "a" if self.interval.high < 0 else None


@dataclass(frozen=True)
class Flip:
    """A pair in which just one side succeeded."""

    route: str
    seed: int
    succeeded: Literal["a", "b"]
    a: float
    b: float


@dataclass(frozen=True)
class ScenarioDifference:
    """The driving scores on the paired routes of one scenario type."""

    scenario: str
    routes: int
    a: float
    b: float
    difference: float
    """B minus A."""
    contribution: float
    """Its part of the whole difference, in points. The parts add up to it."""


class Comparison(Output):
    a: Side
    b: Side
    pairs: int
    routes: int
    driving_score: Difference
    success_rate: Difference
    winner: Literal["a", "b"] | None
    """By driving score alone: a second test would add its own false alarms. Never against the official one."""
    verdict: str
    decided_after: int | None
    """The median, over seeded orders, of the routes after which a race would have named the winner. Null if most
    orders name none."""
    scenarios: list[ScenarioDifference]
    """Largest contribution first, whatever its sign."""
    flipped: list[Flip]
    ledger: list[Entry]

    @property
    def whole(self) -> bool:
        """Whether every planned task of both sides is in a pair."""
        return self.a.totals.planned == self.b.totals.planned == self.pairs


def compare(a: ResultSet, b: ResultSet) -> Comparison:
    pairs = _pairs(a, b)
    if not pairs:
        raise InputError(
            f"{a.full_name} and {b.full_name} have no finished route in common. Compare drives of the same routes."
        )
    routes = {first.key.route for first, _ in pairs}
    checked_a, checked_b = check(a), check(b)
    score = difference(pairs, _scores)
    agrees = a.stopped or b.stopped or score.difference * (b.figures.driving_score - a.figures.driving_score) > 0
    winner = score.winner if agrees else None
    return Comparison(
        a=_side(a, checked_a, {first.key for first, _ in pairs}),
        b=_side(b, checked_b, {second.key for _, second in pairs}),
        pairs=len(pairs),
        routes=len(routes),
        driving_score=score,
        success_rate=difference(pairs, lambda first, second: (100 * a.succeeded(first), 100 * b.succeeded(second))),
        winner=winner,
        decided_after=decided_after(a, b, winner),
        verdict=_verdict(score, winner, a, b),
        scenarios=_by_scenario(pairs, a, b),
        flipped=[
            Flip(*first.key, "a" if a.succeeded(first) else "b", first.score, second.score)
            for first, second in pairs
            if a.succeeded(first) != b.succeeded(second)
        ],
        ledger=ledger(side(a, checked_a, routes), side(b, checked_b, routes)),
    )


def _drives(results: ResultSet) -> dict[Key, Result]:
    """Leaves out drives that were cut short, as by a simulator's crash: their scores do not measure the agent."""
    return {key: each for key, each in results.counted.items() if not each.cut_short}


def _pairs(a: ResultSet, b: ResultSet) -> list[Pair]:
    """By route and seed."""
    partner, others = partner_seeds(a.seeds, b.seeds), _drives(b)
    wanted = ((first, Key(key.route, partner[key.seed])) for key, first in _drives(a).items() if key.seed in partner)
    return [(first, others[key]) for first, key in wanted if key in others]


def difference(pairs: list[Pair], measure: Callable[[Result, Result], tuple[float, float]]) -> Difference:
    by_route = grouped((first.key.route, measure(first, second)) for first, second in pairs).values()
    a, b = ([statistics.fmean(pair[side] for pair in seeds) for seeds in by_route] for side in (0, 1))
    changes = [second - first for first, second in zip(a, b, strict=True)]
    differing = sum(abs(change) > 1e-6 for change in changes)
    return Difference(
        a=statistics.fmean(a),
        b=statistics.fmean(b),
        difference=statistics.fmean(changes),
        interval=t_interval(changes, -100, 100, outlier=0) if differing >= FEWEST_DIFFERING else None,
        routes_that_differ=differing,
    )


def _scores(first: Result, second: Result) -> tuple[float, float]:
    return first.score, second.score


def _by_scenario(pairs: list[Pair], a: ResultSet, b: ResultSet) -> list[ScenarioDifference]:
    traits = route_traits(b) | {route: each for route, each in route_traits(a).items() if each.scenario}
    routes = len({first.key.route for first, _ in pairs})
    rows = []
    for scenario, its_pairs in grouped((traits[pair[0].key.route].group("scenario"), pair) for pair in pairs).items():
        score, its_routes = difference(its_pairs, _scores), len({first.key.route for first, _ in its_pairs})
        part = score.difference * its_routes / routes
        rows.append(ScenarioDifference(scenario, its_routes, score.a, score.b, score.difference, part))
    return sorted(rows, key=lambda row: -abs(row.contribution))


def _side(results: ResultSet, checked: Checked, paired: set[Key]) -> Side:
    unpaired = [key for key in _drives(results) if key not in paired]
    alone = [f"unpaired: route {some_tasks(unpaired, len(results.seeds))}"] if unpaired else []
    return Side(results.full_name, results.standing.totals, unpaired, results.remarks + checked.remarks + alone)


def _verdict(score: Difference, winner: str | None, a: ResultSet, b: ResultSet) -> str:
    if winner:
        return f"{winner.upper()} ({(a if winner == 'a' else b).full_name}) is better by {abs(score.difference):.2f}"
    if score.winner:
        return (
            f"no winner: {score.winner.upper()} leads on the paired routes, but not by the official scores "
            f"(A {a.figures.driving_score:.2f}, B {b.figures.driving_score:.2f}), which count the unpaired ones too"
        )
    if score.routes_that_differ < FEWEST_DIFFERING:
        return f"no clear difference (it takes {FEWEST_DIFFERING} routes that differ; here {score.routes_that_differ})"
    return "no clear difference"
