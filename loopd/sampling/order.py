"""The seeded order of the routes. Every route is equally likely at every place, so each prefix is a fair sample."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from loopd.journal.values import PlannedRoute


class Rounds(NamedTuple):
    places: tuple[str | None, ...]
    """The routes, round after round. None is the place of a group that has no route in that round."""
    width: int
    """The number of places in a round."""

    @property
    def routes(self) -> list[str]:
        return [route for route in self.places if route is not None]


def kind(route: PlannedRoute) -> str:
    """The route's scenario type, or its town if it has no type or several."""
    return route.scenarios[0] if len(set(route.scenarios)) == 1 else route.town


def rounds(routes: Mapping[str, str], seed: int) -> Rounds:
    """`routes` has each route's kind. Each round takes one route of each kind, in random order.

    A kind with more routes than there are rounds forms several groups, and a group with fewer is absent from random
    rounds. Otherwise the rare kinds would fill the early rounds. The order of the route file does not matter.
    """

    def lot(*names: object) -> bytes:
        # A hash, as the standard library does not promise the same shuffle in every Python.
        return hashlib.sha256(repr((seed, *names)).encode()).digest()

    kinds = defaultdict(list)
    for route, name in routes.items():
        kinds[name].append(route)
    if all(len(ids) == 1 for ids in kinds.values()):  # One long round would be the same order, with a wider interval.
        kinds = defaultdict(list, {"": list(routes)})
    count = math.ceil(len(routes) / len(kinds))
    groups: dict[tuple[str, int], list[str | None]] = {}
    for name, ids in kinds.items():
        ids.sort()
        for start in range(0, len(ids), count):
            group = [*ids[start : start + count], *[None] * count][:count]
            groups[name, start] = [group[n] for n in sorted(range(count), key=lambda n: lot(name, start + n))]
    places = (groups[group][n] for n in range(count) for group in sorted(groups, key=lambda group: lot(n, *group)))
    return Rounds(tuple(places), len(groups))


def shared_paths(routes: Iterable[PlannedRoute]) -> dict[str, str]:
    """The path of each route that becomes the same drive as another when scenarios are not run."""
    paths = {route.id: route.path for route in routes if route.scenarios and route.path}
    times = Counter(paths.values())
    return {route: path for route, path in paths.items() if times[path] > 1}
