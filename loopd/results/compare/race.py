"""Stored results in a race: as the baseline of a race, and to tell how soon a race would have told two sets apart."""

import math
import statistics
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from loopd.config.fingerprint import Part, PartKey, differences, setting
from loopd.errors import InputError
from loopd.formats.rules import load_rules
from loopd.journal.events import RaceBaseline, RunStarted
from loopd.journal.state import RunState
from loopd.results.audit.fit import fit_rules, fits
from loopd.results.compare.pairs import other_routes, partner_seeds
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.results.traits import route_traits
from loopd.sampling.order import kind, rounds
from loopd.sampling.paired import LOST, error_share, leads, settled_after
from loopd.sampling.sequence import once_for_each_drive
from loopd.text import some

ORDERS = 101
_OF_A_ROUTE = (Part.ROUTE, Part.ROUTE_XML)
_SET_UP = (Part.SIMULATOR_KIND, Part.EVALUATOR_PACKAGE, Part.EVALUATOR_SCRIPT, Part.SCENARIOS_FILE)


def baseline(results: ResultSet, plan: RunStarted) -> RaceBaseline:
    """The set's scores under the run's seeds. They go into the log, so a resumed race needs no other file."""
    name, routes = results.full_name, {route.id: route for route in plan.routes}
    if not any(key.route in routes for key in results.counted):
        raise InputError(f"{name} has no result on any route of this run. Race against drives of the same routes.")
    ours = ResultSet(name=plan.name, planned=len(routes), seeds=plan.seeds, routes=routes, counted={})
    for route, how in other_routes(results, ours)[0].items():
        raise InputError(f"Route {route} of {name} differs from this run's: it {how}. Race against the same routes.")
    fit = fit_rules(results.records, results.rules)
    if results.rules not in (None, plan.rules) or _explains(fit.rules.name, results) > _explains(plan.rules, results):
        raise InputError(
            f"{name} was scored by the rules {fit}, and this run by {plan.rules}. "
            "Race against results that were scored by the same rules."
        )
    for route, theirs, own in _other_scenarios(results, plan):
        raise InputError(
            f"On route {route}, {name} ran {theirs}, and this run would run {own}. "
            "Race against drives of the same scenarios."
        )
    planned = {*results.routes, *(key.route for key in results.counted)}
    if len(planned | routes.keys()) * len(results.seeds) <= results.planned:  # The files do not name missing routes.
        planned |= routes.keys()
    return RaceBaseline(
        name=name,
        scores={
            seed: {route: _score(results.counted.get(Key(route, theirs))) for route in sorted(planned)}
            for seed, theirs in (partner_seeds(plan.seeds, results.seeds)).items()
        },
        differences=[f"its rules are {fit}"] * bool(fit.changed)
        + _condition(results, plan)
        + _differences(results, plan),
    )


def _explains(rules: str, results: ResultSet) -> int:
    return sum(fits(load_rules(rules), record) for record in results.records)


def _other_scenarios(results: ResultSet, plan: RunStarted) -> Iterator[tuple[str, str, str]]:
    """Yield each route whose scenarios differ, with the baseline's and the run's. A record names at most one."""
    traits = route_traits(results)
    for route in (route for route in plan.routes if route.id in traits):
        own, kind = sorted(route.scenarios), traits[route.id].scenario
        stated = results.routes[route.id].scenarios if results.rules and route.id in results.routes else None
        theirs = sorted(stated) if stated is not None else [kind] if kind and len(own) == 1 else own
        ran = (theirs * results.runs_scenarios, own * plan.runs_scenarios)
        if ran[0] != ran[1]:
            yield route.id, some(ran[0]) or "no scenario", some(ran[1]) or "no scenario"


def _condition(results: ResultSet, plan: RunStarted) -> list[str]:
    """Name the baseline's condition, unless all the run's agents have it too. Stamps show the run's own conditions."""
    labels = RunState(plan).conditions
    own = {labels[agent].definition if agent in labels else None for agent in plan.agents}
    under = results.tested_under
    return [f"it was tested under a condition ({under})"] if under and own != {under} else []


def _differences(results: ResultSet, plan: RunStarted) -> list[str]:
    """The differences in set-up that are known before the first route. A results file does not record its set-up."""
    if not results.run:
        return []

    def set_up(header: RunStarted) -> dict[PartKey, str]:
        stated = header.config.get("simulator", {})
        version = {setting("simulator.version"): str(stated.get("version"))} if stated.get("kind") == "practice" else {}
        parts = (header.fingerprint | version).items()
        return {
            key: text for key, text in parts if key.part in _SET_UP or key.name.startswith(("runner.", "simulator."))
        }

    theirs, ours = results.run.header, plan.fingerprint
    files = (key for key, text in theirs.fingerprint.items() if key.part in _OF_A_ROUTE and ours.get(key, text) != text)
    routes = dict.fromkeys(key.name for key in files)
    found = differences(set_up(theirs), set_up(plan))
    return found + [f"the weather or the scenarios' settings of route {some(routes)} changed"] * bool(routes)


def decided_after(a: ResultSet, b: ResultSet, winner: str | None) -> int | None:
    """The median, over seeded orders, of the routes after which a race would have named `winner`, "a" or "b"."""
    if winner is None or any(side.under_way for side in (a, b)):  # Other orders would need the missing results.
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
    paths, orders = a.same_drives | b.same_drives, []
    for order in (rounds(kinds, seed).routes for seed in range(ORDERS)):
        drives = compress(order, once_for_each_drive(((route, 0) for route in order), paths))
        orders.append(lead[:, [column[route] for route in drives]].ravel())
    after = settled_after(np.array(orders), np.full(ORDERS, error_share(0, 2)))
    median = statistics.median(routes or math.inf for routes in after.tolist())
    return None if math.isinf(median) else int(median)


def _score(result: Result | None) -> float | None:
    return None if result is None or result.cut_short else result.score
