"""The unmodified evaluators on the real 0.10.0 client, with their scenarios and their traffic."""

import os
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from loopd.formats.scenario_needs import lacking
from tests.support import loopd, real_data
from tests.support.evaluators import ERRING, bench2drive_routes, endings, notes, on_ue5, real_runner
from tests.support.runs import Run, write_config

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]


def drive(folder, evaluator, routes):
    runner = on_ue5(real_runner(evaluator, rules={"LEADERBOARD_2_1": "leaderboard-2.1"}.get(evaluator)))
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


@pytest.mark.parametrize("evaluator", ["BENCH2DRIVE", "LEADERBOARD_2_1"])
def test_the_published_routes_of_town10(tmp_path, evaluator):
    routes = bench2drive_routes() | {"only": None, "towns": ["Town10HD"]}
    assert_all_are_built_and_verified(drive(tmp_path, evaluator, routes), 4)


def test_two_of_leads_routes_of_each_type_that_needs_no_bicycle(tmp_path):
    if "LOOPD_LEAD_ROUTES" not in os.environ:
        pytest.skip("LOOPD_LEAD_ROUTES does not name LEAD's folder data/data_routes")
    by_type, root = defaultdict(list), ElementTree.Element("routes")
    for file in sorted(Path(os.environ["LOOPD_LEAD_ROUTES"]).glob("lead*/*/*.xml")):
        if b'town="Town10HD"' in file.read_bytes() and not lacking(file.parent.name, ()):
            by_type[file.parent.name] += ElementTree.parse(file).iter("route")
    for number, route in enumerate(route for routes in by_type.values() for route in routes[:2]):
        route.set("id", str(number))
        root.append(route)
    ElementTree.ElementTree(root).write(tmp_path / "routes.xml")
    print(f"{len(root)} routes of {len(by_type)} types")
    run = drive(tmp_path, "BENCH2DRIVE", {"file": tmp_path / "routes.xml", "only": None})
    assert_all_are_built_and_verified(run, len(root))
