"""Records of the benchmarks' known routes."""

from loopd.formats.benchmarks import route_sets
from loopd.journal.values import PlannedRoute
from tests.support.results import RunLog, record

SETS = {known.title: known for known in route_sets()}


def known_record(known, route, *arguments, **options):
    made = record(route, *arguments, rules=known.rules[0], game=known.routes[route].length / 5, **options)
    return made.model_copy(update={"meta": made.meta.model_copy(update={"route_length": known.routes[route].length})})


def known_run(path, known, seeds=(0,), only=None, **options):
    """The log of a run on a known set, with no attempt yet."""
    routes = [
        PlannedRoute(id=route, town=town, length=length, scenarios=[scenario or "Accident"] * (known.dialect == "2.x"))
        for route, (town, length, _, scenario) in known.routes.items()
        if only is None or route in only
    ]
    return RunLog(path, routes=routes, seeds=seeds, **{"rules": known.rules[0]} | options)
