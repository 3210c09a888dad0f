from types import SimpleNamespace

import pytest

from loopd.formats.benchmarks import route_set_of, route_sets, route_sets_fitting
from loopd.formats.results import read_results
from loopd.formats.routes import read_routes
from loopd.formats.rules import rule_set_names
from tests.support import ROOT, real_data
from tests.support.benchmarks import SETS, known_record


def routes_of(known):
    scenarios = [] if known.dialect == "1.0" else ["Accident"]
    return [
        SimpleNamespace(id=route, town=facts.town, length=facts.length, scenarios=scenarios)
        for route, facts in known.routes.items()
    ]


def titles(records):
    return [known.title for known in route_sets_fitting(records)]


@pytest.mark.parametrize("known", route_sets(), ids=lambda known: known.title)
def test_each_set_is_told_from_the_others_by_its_routes_and_by_its_records(known):
    assert set(known.rules) <= set(rule_set_names())
    assert route_set_of(routes_of(known)) is known
    assert titles([known_record(known, route) for route in known.routes]) == [known.title]


def test_a_part_of_a_set_is_recognised_and_a_users_own_routes_are_not():
    assert route_set_of(routes_of(SETS["Bench2Drive-220"])[:1]).benchmark == "bench2drive"
    assert route_set_of(read_routes(ROOT / "routes" / "short.xml")) is None
    assert route_set_of([SimpleNamespace(id="0", town="Town01", length=500, scenarios=[])]) is None


def test_records_of_the_first_twenty_routes_of_longest6_are_not_taken_for_all_of_town13():
    assert titles([known_record(SETS["Longest6 v2"], str(route)) for route in range(20)]) == ["Longest6 v2"]


def test_a_part_of_dev10_fits_two_sets():
    dev10 = SETS["Bench2Drive Dev10"]
    assert titles([known_record(dev10, route) for route in list(dev10.routes)[:9]]) == [
        "Bench2Drive-220",
        "Bench2Drive Dev10",
    ]


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("bench2drive220", "Bench2Drive-220"),
        ("bench2drive_dev10", "Bench2Drive Dev10"),
        ("longest6", "Longest6"),
        ("lb1_testing", "Leaderboard 1.0 testing"),
        ("lb2_devtest", "Leaderboard 2 devtest"),
    ],
)
def test_published_route_files_are_recognised(name, title):
    routes = read_routes(real_data() / "routes" / f"{name}.xml")
    assert (route_set_of(routes).title, len(routes)) == (title, len(SETS[title].routes))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("zoo_tcp_traj.json", ["Bench2Drive-220"]),
        ("tfv6_per_route/*", ["Bench2Drive-220"]),
        ("blue_longest6/[01]*", ["Longest6 v2"]),
        ("lb1_autopilot_longest6.json", ["Longest6"]),
        ("lb1_transfuser_sample.json", []),
        ("lb2_one_route.json", []),
    ],
)
def test_published_results_are_recognised(files, expected):
    paths = (real_data() / "results").glob(files)
    assert titles([record for path in paths for record in read_results(path).records]) == expected
