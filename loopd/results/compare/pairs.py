"""Pairs the drives of the same task in two sets. An id alone does not identify a route: many sets count from 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from loopd.formats.benchmarks import same_town
from loopd.formats.results import Record
from loopd.journal.values import PlannedRoute
from loopd.results.sources.result_set import Key, Result, ResultSet

Pair = tuple[Result, Result]
Known = tuple[PlannedRoute | None, Record | None]


@dataclass(frozen=True)
class Pairing:
    pairs: list[Pair]
    unpaired: tuple[dict[Key, str], dict[Key, str]]
    """For each side, why a task has no pair."""
    differing: dict[str, str]
    """The ids that mean different routes on the two sides, and how those differ."""
    refusal: str | None
    """Why the sets cannot be compared at all. There are then no pairs."""


def pair_up(a: ResultSet, b: ResultSet) -> Pairing:
    """Pair by route and seed. A drive that was cut short, as by a simulator crash, does not measure the agent."""
    differing, shared = other_routes(a, b)
    partner, pairs, refusal = partner_seeds(a.seeds, b.seeds), [], None
    for key, first in a.counted.items():
        second = b.counted.get(Key(key.route, partner[key.seed])) if key.seed in partner else None
        if second and not (first.cut_short or second.cut_short or key.route in differing):
            pairs.append((first, second))
    if 2 * len(differing) > shared:  # If most routes differ, the few that seem alike match only by chance.
        route, how = next(iter(differing.items()))
        pairs, refusal = (
            [],
            f"drove different routes: {len(differing)} of {shared} only share an id. Route {route} {how}",
        )
    elif not pairs:
        refusal = "have no finished route in common"
    unpaired = (
        _unpaired(a, {pair[0].key for pair in pairs}, differing),
        _unpaired(b, {pair[1].key for pair in pairs}, differing),
    )
    return Pairing(pairs, unpaired, differing, refusal and f"{a.full_name} and {b.full_name} {refusal}")


def partner_seeds(own: Sequence[int], others: Sequence[int]) -> dict[int, int]:
    """Pair equal seeds. If the sides have no seed in common, as a run and a plain file may not, pair them in order."""
    return {seed: seed for seed in own if seed in others} or dict(zip(own, others, strict=False))


def other_routes(a: ResultSet, b: ResultSet) -> tuple[dict[str, str], int]:
    """How the routes of each id differ, if they do, and how many ids the sides share."""
    first, second = _known(a), _known(b)
    found = {route: _difference(first[route], second[route]) for route in first if route in second}
    return {route: how for route, how in found.items() if how}, len(found)


def _known(results: ResultSet) -> dict[str, Known]:
    records = {
        key.route: one.record for key, one in results.counted.items() if one.record and one.record.meta.route_length
    }
    routes = dict.fromkeys([*results.routes, *(key.route for key in results.counted)])
    return {route: (results.routes.get(route), records.get(route)) for route in routes}


def _difference(first: Known, second: Known) -> str | None:
    towns = [plan.town if plan else record and record.town_name for plan, record in (first, second)]
    if towns[0] and towns[1] and not same_town(towns[0], towns[1]):
        return f"is in {towns[0]} on one side, and in {towns[1]} on the other"
    match first, second:
        case (PlannedRoute() as this, _), (PlannedRoute() as that, _):
            metres, alike = (this.length, that.length), this.is_like(that)
            if not alike and math.isclose(*metres, abs_tol=1):
                return "has different keypoints on the two sides"
        case (_, Record() as one), (_, Record() as other) if one.dialect == other.dialect:
            metres = one.meta.route_length, other.meta.route_length
            alike = math.isclose(*metres, rel_tol=0.05, abs_tol=5)
        case (PlannedRoute() as plan, _), (_, Record() as record):
            metres, alike = (plan.length, record.meta.route_length), plan.could_be_that_of(record)
        case (_, Record() as record), (PlannedRoute() as plan, _):
            metres, alike = (record.meta.route_length, plan.length), plan.could_be_that_of(record)
        case (_, Record() as one), (_, Record() as other):  # Leaderboard 1.0 measures along the keypoints.
            metres = one.meta.route_length, other.meta.route_length
            alike = max(metres) <= 2 * min(metres)
        case _:
            return None
    return None if alike else f"is {metres[0]:.0f} m long on one side, and {metres[1]:.0f} m on the other"


def _unpaired(results: ResultSet, paired: set[Key], differing: dict[str, str]) -> dict[Key, str]:
    def reason(key: Key) -> str:
        if key.route in differing:
            return f"the route {differing[key.route]}"
        if key not in results.counted:
            return str(results.why_no_result(key))
        return "the drive was cut short" if results.counted[key].cut_short else "the other side has no such drive"

    return {key: reason(key) for key in (*results.counted, *results.missing) if key not in paired}
