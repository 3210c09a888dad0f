"""The figures that papers on Fail2Drive, HiDrive, Longest6 and Town13 print, as their own tools define them."""

import math
from statistics import fmean, harmonic_mean

from loopd.formats.results import MIN_SPEED, OUTSIDE_LANES, Record
from loopd.formats.routes import Dialect
from loopd.formats.rules import further_factors, load_rules
from loopd.formats.scores import further_values, penalty
from loopd.formats.success import SuccessRule
from loopd.results.report.infractions import km_driven, overall_rate
from loopd.results.sources.result_set import ResultSet

_FIRST_OF_GENERALIZATION = 1000  # Fail2Drive's route 1000 + n is route n with its scenario changed
_NORMALISED_SCALE = 0.2  # of each penalty factor, before it is raised to the infractions per km


def benchmark_figures(results: ResultSet) -> dict[str, float]:
    """The benchmark's own figures, by name. Means are over the planned tasks, so a task with no result counts 0."""
    match results.known_set:
        case known if known and known.benchmark == "fail2drive":
            return _halves(results)
        case known if known and known.benchmark in ("longest6", "town13"):
            return _long_routes(results, known.dialect)
    further = further_values(results.records, results.planned)
    return {further_factors()[field].figure: fmean(values) for field, values in further.items()}


def _halves(results: ResultSet) -> dict[str, float]:
    routes = set(results.routes or (key.route for key in results.counted))
    base = {route for route in routes if route.isdecimal() and int(route) < _FIRST_OF_GENERALIZATION}
    figures = {}
    for half, ids in (("base", base), ("generalization", routes - base)):
        if ids:
            totals = results.of_routes(ids).figures
            # Fail2Drive's tool rounds both before it takes their harmonic mean.
            mean = harmonic_mean([round(max(totals.driving_score, 0), 1), round(totals.success_rate, 1)])
            figures[f"{half}_driving_score"] = totals.driving_score
            figures[f"{half}_success_rate"] = totals.success_rate
            figures[f"{half}_harmonic_mean"] = float(mean)
    return figures


def _long_routes(results: ResultSet, dialect: Dialect) -> dict[str, float]:
    records = results.records
    figures = {"infraction_penalty": sum(record.scores.score_penalty for record in records) / results.planned}
    # Bench2Drive's evaluator lists the speed of every part of a route, and the normalised score would penalise each.
    if dialect == "2.x" and results.success_rule is not SuccessRule.BENCH2DRIVE:
        penalties = [(record.scores.score_route, _normalised_penalty(record)) for record in records]
        figures["normalised_driving_score"] = sum(map(math.prod, penalties)) / results.planned
        figures["normalised_penalty"] = sum(factor for _, factor in penalties) / results.planned
    kinds = load_rules("leaderboard-2.0" if dialect == "2.x" else "leaderboard-1.0").record.infractions
    rates = {f"{kind}_per_km": overall_rate(records, kind) for kind in kinds if kind not in (MIN_SPEED, OUTSIDE_LANES)}
    return figures | rates | {"off_road_percent": 100 * overall_rate(records, OUTSIDE_LANES) / km_driven(records)}


def _normalised_penalty(record: Record) -> float:
    """Infractions count per km driven, so that an agent gains nothing by stopping early on a long route."""
    rules = load_rules("leaderboard-2.0")
    km = record.meta.route_length * record.scores.score_route / 100 / 1000
    counted = [
        (_NORMALISED_SCALE * factor) ** (len(record.infractions.get(kind, ())) / km)
        for kind, factor in rules.penalty.each.items()
        if km > 0
    ]
    proportional = {kind: record.infractions.get(kind, []) for kind in (MIN_SPEED, OUTSIDE_LANES)}
    try:
        return float(math.prod(counted) * penalty(rules, proportional))
    except ValueError:
        return 0  # A message lacks its percentage, which the audit reports as a contradiction.
