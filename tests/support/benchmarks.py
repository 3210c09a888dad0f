"""Records of the benchmarks' known routes."""

from loopd.formats.benchmarks import route_sets
from tests.support.results import record

SETS = {known.title: known for known in route_sets()}


def known_record(known, route, *arguments, **options):
    made = record(route, *arguments, rules=known.rules[0], game=known.routes[route].length / 5, **options)
    return made.model_copy(update={"meta": made.meta.model_copy(update={"route_length": known.routes[route].length})})
