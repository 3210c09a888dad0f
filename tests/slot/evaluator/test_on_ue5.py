"""The unmodified evaluators on the real 0.10.0 client, with their scenarios and their traffic."""

from collections import defaultdict
from xml.etree import ElementTree

import pytest

from loopd.formats.scenario_needs import lacking
from tests.support import loopd, real_data
from tests.support.evaluators import ERRING, bench2drive_routes, endings, notes, on_ue5, real_runner
from tests.support.runs import Run, write_config

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

ONLY_IN_LEAD = ("CrossJunctionDefectTrafficLight", "RedLightWithoutLeadVehicle")
AT_NO_LIGHTS = ".//trigger_point[@x='-45.2'][@y='54.2']"
"""LEAD has scenarios for a junction with lights here, and this junction has none on either engine."""


def drive(folder, runner, routes):
    runner = on_ue5(runner)
    agents = {"a": {"file": ERRING, "python": runner["python"], "config": '{"overtake": true}'}}
    tables = {"simulator": {"maps": real_data() / "maps"}, "conditions": {"linear": {"steering": "linear"}}}
    config = write_config(folder, runner=runner, routes=routes, agents=agents, **tables)
    done = loopd("start", config, "--logs", folder, timeout=1700)
    return Run(folder / "run1.log", done.returncode, done.stdout + done.stderr)


def assert_all_are_built_and_verified(run, routes):
    assert run.status == 0, run.output
    counted = [attempt for attempt in run.attempts if attempt.outcome == "scored"]
    assert len(counted) == routes, endings(run)
    for attempt in counted:
        (scenarios,) = notes(attempt, "scenarios")
        assert (attempt.driver.verdict, scenarios.data["missing"]) == ("verified", [])
        assert scenarios.data["ran"] or not scenarios.data["planned"]
        stand_ins = {note.data["wanted"] for note in notes(attempt, "engine")}
        assert stand_ins >= {"vehicle.lincoln.mkz_2020", "weather"}


@pytest.mark.parametrize(("evaluator", "skip"), [("BENCH2DRIVE", []), ("LEADERBOARD_2_1", ["28154"])])
def test_the_published_routes_of_town10(tmp_path, evaluator, skip):
    """The Leaderboard has no scenario T_Junction."""
    routes = bench2drive_routes() | {"only": None, "towns": ["Town10HD"], "skip": skip}
    runner = real_runner(evaluator, rules={"LEADERBOARD_2_1": "leaderboard-2.1"}.get(evaluator))
    assert_all_are_built_and_verified(drive(tmp_path, runner, routes), 4 - len(skip))


@pytest.mark.parametrize("own_evaluator", [False, True])
def test_two_of_leads_routes_of_each_type_that_needs_no_bicycle(tmp_path, own_evaluator):
    """Under Bench2Drive, but for the two types that only LEAD's own evaluator has."""
    lead, by_type, root = real_runner("LEAD")["root"], defaultdict(list), ElementTree.Element("routes")
    for file in sorted(lead.glob("data/data_routes/lead*/*/*.xml")):
        kind = file.parent.name
        if (kind in ONLY_IN_LEAD) == own_evaluator and not lacking(kind, ()) and b'"Town10HD"' in file.read_bytes():
            by_type[kind] += [
                route for route in ElementTree.parse(file).iter("route") if route.find(AT_NO_LIGHTS) is None
            ]
    for number, route in enumerate(route for routes in by_type.values() for route in routes[:2]):
        route.set("id", str(number))
        root.append(route)
    ElementTree.ElementTree(root).write(tmp_path / "routes.xml")
    print(f"{len(root)} routes of {len(by_type)} types")
    own = real_runner("LEAD", root=lead / "3rd_party" / "leaderboard_autopilot", entry="leaderboard_evaluator.py")
    routes = {"file": tmp_path / "routes.xml", "only": None}
    assert_all_are_built_and_verified(
        drive(tmp_path, own if own_evaluator else real_runner("BENCH2DRIVE"), routes), len(root)
    )
