from collections import Counter

import pytest

from loopd.journal.values import PlannedRoute
from loopd.sampling.order import kind, rounds

EVEN = {f"{name}{n}": name for name in "abcd" for n in range(3)}
UNEVEN = {f"{name}{n}": name for name, size in {"a": 9, "b": 2, "c": 1}.items() for n in range(size)}


def test_each_round_has_one_route_of_each_kind():
    routes = rounds(EVEN, 0).routes
    assert sorted(routes) == sorted(EVEN)
    assert [sorted(route[0] for route in routes[start : start + 4]) for start in (0, 4, 8)] == [list("abcd")] * 3


def test_the_order_follows_the_seed_and_not_the_route_file():
    assert rounds(EVEN, 0) == rounds(dict(reversed(EVEN.items())), 0) != rounds(EVEN, 1)


@pytest.mark.parametrize("routes", [UNEVEN, {name: name for name in "abcdefghijkl"}])
def test_every_route_is_as_likely_to_be_early_however_rare_its_kind(routes):
    early = Counter(route for seed in range(1500) for route in rounds(routes, seed).places[:5] if route)
    assert [early[route] for route in routes] == pytest.approx([early.total() / len(routes)] * len(routes), rel=0.17)


def test_a_route_goes_by_its_town_unless_it_has_one_scenario_type():
    routes = [PlannedRoute(id="1", town="T", length=1, scenarios=list(types)) for types in ("", "xx", "xy")]
    assert list(map(kind, routes)) == ["T", "x", "T"]
