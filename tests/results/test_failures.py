import pytest

from loopd.formats.results import read_results
from loopd.formats.rules import load_rules
from loopd.journal import events as ev
from loopd.journal.reader import read_run
from loopd.journal.trace import read_trace
from loopd.journal.values import PlannedRoute
from loopd.results.failures import points_lost
from loopd.results.failures.incidents import infractions, slowness
from tests.support import real_data
from tests.support.results import HIT, record
from tests.support.scripted import Script

RULES = load_rules("bench2drive")
SLOW = "Average speed is {}% of the surrounding traffic's one"


@pytest.mark.parametrize(
    ("driven", "lost"),
    [
        (record(1), {}),
        (record(1, 100, {"min_speed_infractions": [SLOW.format(50)]}), {}),
        (record(1, 100, HIT), {"collisions_vehicle": 40}),
        (record(1, 60, HIT), {"collisions_vehicle": 32, "vehicle_blocked": 32}),
        (record(1, 0), {"vehicle_blocked": 100}),
        (None, {"vehicle_blocked": 100}),
    ],
)
def test_equal_factors_cost_equal_points(driven, lost):
    assert points_lost(driven, RULES, "vehicle_blocked") == pytest.approx(lost)


def test_the_costs_of_a_published_run_add_up_to_what_its_scores_lack():
    for driven in read_results(real_data() / "results" / "zoo_uniad_base.json").records:
        lost = points_lost(driven, RULES, None)
        assert "other" not in lost
        assert sum(lost.values()) == pytest.approx(100 - driven.scores.score_composed)


def attempt_with(tmp_path, seen=(), recorded=None):
    script = Script(tmp_path / "run1.log").start()
    number = script.begin("1")
    script.drive(number)
    for fields in seen:
        defaults = {"kind": "red_light", "message": "", "tick": 1, "game": 0.05, "speed": 5, "y": 0}
        script.add(ev.InfractionSeen, attempt=number, **defaults | fields)
    script.add(ev.AttemptEnded, attempt=number, outcome="scored", cause="completed", record=record(1, 100, recorded))
    return read_run(script.log)[0].attempts[number], list(read_trace(script.folder(number))[1])


def test_an_infraction_belongs_to_the_scenario_that_began_last_and_not_long_before(tmp_path):
    attempt, _ = attempt_with(tmp_path, [{"number": x, "x": x, "tick": x} for x in (90, 110, 190, 600)])
    route = PlannedRoute(id="1", town="", length=1, scenarios=["B", "A"], triggers=[(180, 1), (100, 1)])
    found = infractions(attempt, route, [(x, 0) for x in range(700)])
    assert [incident.scenario for incident in found] == [None, "A", "B", None]


def test_an_infraction_that_was_not_logged_is_timed_by_its_place(tmp_path):
    recorded = {"red_light": ["Agent ran a red light 5 at (x=24.4, y=4.8, z=0.1)"], **HIT}
    attempt, ticks = attempt_with(tmp_path, recorded=recorded)
    light, hit = infractions(attempt, PlannedRoute(id="1", town="", length=1), [], ticks)
    assert (light.at.tick, light.at.estimated, hit.at) == (100, True, None)


def test_minimum_speed_is_one_line(tmp_path):
    attempt, _ = attempt_with(tmp_path, recorded={"min_speed_infractions": [SLOW.format(n) for n in (80.2, 31, 140)]})
    assert slowness(attempt) == "3 minimum-speed checks: 31% to 140% of the traffic's speed"
    assert infractions(attempt, PlannedRoute(id="1", town="", length=1), []) == []
