"""A paired comparison of two result sets."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from loopd.contract.words import StampKind
from loopd.errors import InputError
from loopd.results.audit import Checked
from loopd.results.compare.ledger import Entry, SetUp, ledger
from loopd.results.compare.pairs import Pair, Pairing, pair_up
from loopd.results.compare.race import decided_after
from loopd.results.intervals import Interval, grouped, one_for_each_drive, t_interval
from loopd.results.output import Output
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.results.standing import Totals
from loopd.results.traits import route_traits
from loopd.text import some_tasks


def fewest_differing(among: int) -> int:
    """The fewest routes that must differ for a significant result, if this is one `among` several tests.

    With fewer, the chance that they all favour the same side in one of the tests is over 5%.
    """
    return math.ceil(math.log2(2 * among / 0.05))


FEWEST_DIFFERING = fewest_differing(1)


@dataclass(frozen=True)
class Side:
    name: str
    totals: Totals
    """The official figures, over all of its planned tasks."""
    unpaired: list[Key]
    """Its drives that the other side lacks."""
    remarks: list[str]
    under_way: bool
    """Whether the side has no score yet. `totals` are then only the least that it can get."""
    tested_under: str | None
    """The definition of its condition. Its `totals` are then not the benchmark's own."""


@dataclass(frozen=True)
class Difference:
    """A figure over the paired tasks. A route is one sample, however many seeds drove it."""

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
    """This type's part of the whole difference, in points. The parts add up to the whole difference."""


@dataclass(frozen=True)
class Retried:
    """A pair, where one side drove only the earlier failures."""

    route: str
    seed: int
    before: float
    after: float
    change: Literal["fixed", "broken", "better", "worse", "same"]
    """`fixed`: it failed before and now succeeds. `broken`: it succeeded before and now fails."""


class PairedFigures(Output):
    """A comparison without its ledger."""

    a: Side
    b: Side
    pairs: int
    routes: int
    driving_score: Difference
    success_rate: Difference
    winner: Literal["a", "b"] | None
    """Decided by the driving score alone, since a second test would add false alarms.

    A side is never the winner if its official score is the lower one.
    """
    verdict: str
    decided_after: int | None
    """After how many routes a race would have named the winner: the median over seeded orders.

    Null if most orders name no winner.
    """
    scenarios: list[ScenarioDifference]
    """Largest contribution first, whatever its sign."""
    flipped: list[Flip]
    retried: list[Retried] | None
    """Every pair, if a side was driven with `--failed-in`. There is then no winner. Otherwise null."""
    other_routes: dict[str, str]
    """The ids that mean different routes on the two sides, and how those differ. They are not paired."""

    @property
    def whole(self) -> bool:
        """Whether every planned task of both sides is paired. After `--failed-in`, only the smaller side's must be."""
        planned = self.a.totals.planned, self.b.totals.planned
        return self.pairs == (max(planned) if self.retried is None else min(planned))


class Comparison(PairedFigures):
    ledger: list[Entry]


def compare(a: ResultSet, b: ResultSet) -> Comparison:
    if not (pairing := pair_up(a, b)).pairs:
        raise InputError(f"{pairing.refusal}. Compare drives of the same routes.")
    figures, entries = figures_and_ledger(a, b, pairing)
    return Comparison(**dict(figures), ledger=entries)


def figures_and_ledger(a: ResultSet, b: ResultSet, pairing: Pairing) -> tuple[PairedFigures, list[Entry]]:
    pairs, paths, set_ups = pairing.pairs, a.same_drives | b.same_drives, (SetUp(a), SetUp(b))
    routes = {first.key.route for first, _ in pairs}
    score = difference(pairs, scores_of, paths)
    agrees = a.stopped or b.stopped or score.difference * (b.figures.driving_score - a.figures.driving_score) > 0
    retried = _retried(pairs, a, b)
    winner = score.winner if agrees and retried is None else None
    figures = PairedFigures(
        a=_side(a, set_ups[0].checked, pairing.unpaired[0]),
        b=_side(b, set_ups[1].checked, pairing.unpaired[1]),
        pairs=len(pairs),
        routes=len(routes),
        driving_score=score,
        success_rate=difference(
            pairs, lambda first, second: (100 * a.succeeded(first), 100 * b.succeeded(second)), paths
        ),
        winner=winner,
        decided_after=decided_after(a, b, winner),
        verdict=_verdict(score, winner, a, b) if retried is None else _what_was_fixed(retried),
        retried=retried,
        other_routes=pairing.differing,
        scenarios=_by_scenario(pairs, a, b),
        flipped=[
            Flip(*first.key, "a" if a.succeeded(first) else "b", first.score, second.score)
            for first, second in pairs
            if a.succeeded(first) != b.succeeded(second)
        ],
    )
    return figures, ledger(*set_ups, pairing)


def difference(
    pairs: list[Pair], measure: Callable[[Result, Result], tuple[float, float]], paths: Mapping[str, str] | None = None
) -> Difference:
    """`paths` gives the path of each route that is the same drive as another."""
    return difference_over_routes(((first.key.route, measure(first, second)) for first, second in pairs), paths or {})


def difference_over_routes(
    values: Iterable[tuple[str, tuple[float, float]]], paths: Mapping[str, str], most: float = 100, among: int = 1
) -> Difference:
    """`values` has each task's route and two figures, which differ by up to `most`. For `among`, see `t_interval`."""
    by_route = grouped(values)
    a, b = ([statistics.fmean(pair[side] for pair in seeds) for seeds in by_route.values()] for side in (0, 1))
    by_how_much = {route: second - first for route, first, second in zip(by_route, a, b, strict=True)}
    changes = one_for_each_drive(by_how_much, paths)
    differing = len({paths.get(route, route) for route, change in by_how_much.items() if abs(change) > 1e-6})
    return Difference(
        a=statistics.fmean(a),
        b=statistics.fmean(b),
        difference=statistics.fmean(changes),
        interval=t_interval(changes, -most, most, 0, among) if differing >= fewest_differing(among) else None,
        routes_that_differ=differing,
    )


def scores_of(first: Result, second: Result) -> tuple[float, float]:
    return first.score, second.score


def _retried(pairs: list[Pair], a: ResultSet, b: ResultSet) -> list[Retried] | None:
    if not (a.is_of_failures or b.is_of_failures):
        return None
    found = []
    for pair in pairs:
        before, after = pair if b.is_of_failures else pair[::-1]
        failed, fails = not a.succeeded(before), not a.succeeded(after)
        gain = round(after.score - before.score, 2)
        by_score: Literal["better", "worse", "same"] = "better" if gain > 0 else "worse" if gain < 0 else "same"
        found.append(
            Retried(
                *before.key, before.score, after.score, by_score if failed == fails else "fixed" if failed else "broken"
            )
        )
    return found


def _what_was_fixed(retried: list[Retried]) -> str:
    changes = Counter(each.change for each in retried)
    told = ", ".join(
        f"{changes[each]} {each}" for each in ("fixed", "better", "same", "worse", "broken") if changes[each]
    )
    return f"{told}. No winner is named: routes that were chosen because they failed often do better by chance alone"


def _by_scenario(pairs: list[Pair], a: ResultSet, b: ResultSet) -> list[ScenarioDifference]:
    traits = route_traits(b) | {route: each for route, each in route_traits(a).items() if each.scenario}
    routes = len({first.key.route for first, _ in pairs})
    rows = []
    for scenario, its_pairs in grouped((traits[pair[0].key.route].group("scenario"), pair) for pair in pairs).items():
        score, its_routes = difference(its_pairs, scores_of), len({first.key.route for first, _ in its_pairs})
        part = score.difference * its_routes / routes
        rows.append(ScenarioDifference(scenario, its_routes, score.a, score.b, score.difference, part))
    return sorted(rows, key=lambda row: -abs(row.contribution))


def _side(results: ResultSet, checked: Checked, reasons: dict[Key, str]) -> Side:
    unpaired = [key for key in reasons if key in results.counted and not results.counted[key].cut_short]
    alone = [f"unpaired: route {some_tasks(unpaired, len(results.seeds))}"] if unpaired else []
    remarks = _remarks(results) + checked.remarks + alone
    return Side(results.full_name, results.standing.totals, unpaired, remarks, results.under_way, results.tested_under)


def _remarks(results: ResultSet) -> list[str]:
    """A run's stand-ins share one remark, as each has a row in the ledger."""
    stamps = (stamp for result in results.counted.values() if results.run for stamp in result.stamps)
    stand_ins = tuple({stamp.summary for stamp in stamps if stamp.kind is StampKind.ENGINE})
    others = [remark for remark in results.remarks if not remark.startswith(stand_ins)]
    return others + ["driven with stand-ins for what the simulator lacks"] * bool(stand_ins)


def _verdict(score: Difference, winner: str | None, a: ResultSet, b: ResultSet) -> str:
    if winner:
        return f"{winner.upper()} ({(a if winner == 'a' else b).full_name}) is better by {abs(score.difference):.2f}"
    if score.winner and (a.under_way or b.under_way):
        return f"no winner yet: {score.winner.upper()} leads on the paired routes, but not if the others count 0"
    if score.winner:
        return (
            f"no winner: {score.winner.upper()} leads on the paired routes, but not by the official scores "
            f"(A {a.figures.driving_score:.2f}, B {b.figures.driving_score:.2f}), which count the unpaired ones too"
        )
    if score.routes_that_differ < FEWEST_DIFFERING:
        return f"no clear difference (it takes {FEWEST_DIFFERING} routes that differ; here {score.routes_that_differ})"
    return "no clear difference"
