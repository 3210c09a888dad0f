"""Results as a race sees them: as its baseline, and how soon it would have told two sets apart."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from loopd.errors import InputError
from loopd.journal.events import RaceBaseline, RunStarted
from loopd.results.sources.result_set import Key, Result, ResultSet, partner_seeds
from loopd.sampling.order import kind, rounds
from loopd.sampling.paired import LOST, error_share, leads, settled_after

ORDERS = 101


def baseline(results: ResultSet, plan: RunStarted) -> RaceBaseline:
    """The set's scores under the run's seeds. They go into the log, so a resumed race needs no other file."""
    name, routes = results.full_name, {route.id: route for route in plan.routes}
    if not any(key.route in routes for key in results.counted):
        raise InputError(f"{name} has no result on any route of this run. Race against drives of the same routes.")
    for theirs in results.routes.values():
        ours = routes.get(theirs.id)
        if ours and (ours.town != theirs.town or not math.isclose(ours.length, theirs.length, abs_tol=1)):
            raise InputError(f"Route {ours.id} of {name} is not this run's. Race against drives of the same routes.")
    if results.run and results.run.header.rules != plan.rules:
        raise InputError(
            f"{name} was scored by the rules {results.run.header.rules}, and this run by {plan.rules}. "
            "Race against scores of the same rules."
        )
    planned = {*results.routes, *(key.route for key in results.counted)}
    if len(planned | routes.keys()) * len(results.seeds) <= results.planned:  # Its files do not name what they lack.
        planned |= routes.keys()
    return RaceBaseline(
        name=name,
        scores={
            seed: {route: _score(results.counted.get(Key(route, theirs))) for route in sorted(planned)}
            for seed, theirs in (partner_seeds(plan.seeds, results.seeds)).items()
        },
    )


def decided_after(a: ResultSet, b: ResultSet, winner: str | None) -> int | None:
    """The median, over seeded orders, of the routes after which a race would have named `winner`, "a" or "b"."""
    if winner is None or any(side.under_way for side in (a, b)):  # Other orders would need results that it lacks.
        return None
    known = a.routes | b.routes
    shared = set(a.routes or (key.route for key in a.counted)) & set(b.routes or (key.route for key in b.counted))
    kinds = {route: kind(known[route]) if route in known else "" for route in shared}
    seeds, column = partner_seeds(a.seeds, b.seeds), {route: n for n, route in enumerate(kinds)}

    def table(results: ResultSet, passes: Sequence[int]) -> list[list[float]]:
        scores = ([_score(results.counted.get(Key(route, seed))) for route in kinds] for seed in passes)
        return [[LOST if score is None else score for score in row] for row in scores]

    first, second = np.array(table(a, list(seeds))), np.array(table(b, list(seeds.values())))
    lead = leads(first, second) if winner == "a" else leads(second, first)
    orders = [lead[:, [column[route] for route in rounds(kinds, seed).routes]].ravel() for seed in range(ORDERS)]
    after = settled_after(np.array(orders), np.full(ORDERS, error_share(0, 2)))
    median = statistics.median(routes or math.inf for routes in after.tolist())
    return None if math.isinf(median) else int(median)


def _score(result: Result | None) -> float | None:
    return None if result is None or result.cut_short else result.score
