from dataclasses import replace
from pathlib import Path

import pytest

from loopd.config.settings import Config
from loopd.errors import InputError
from loopd.formats.rules import load_rules
from loopd.journal.values import PlannedRoute
from loopd.results.estimate import estimate
from loopd.results.sources import load_each
from tests.support import real_data
from tests.support.results import RunLog, record, write_checkpoint

ROUTES = {str(n): PlannedRoute(id=str(n), town="Town01", length=100) for n in range(12)}
PUBLISHED = {
    **dict.fromkeys(["zoo_uniad_base.json", "zoo_vad.json", "zoo_tcp_traj.json"], "bench2drive220.xml"),
    **dict.fromkeys(["blue_simlingo_run1.json", "blue_simlingo_run2.json"], "bench2drive220.xml"),
    **dict.fromkeys(["pdm_lite_per_route", "tfv6_per_route"], "bench2drive220.xml"),
    **dict.fromkeys(["blue_longest6", "lb1_autopilot_longest6.json"], "longest6.xml"),
    "lb1_transfuser_sample.json": None,
}


def estimated(agents, evidence=None, routes=ROUTES, rules="bench2drive", slots=1, seeds=(0,), runner=None, **options):
    tables = {name: {"wall_game": stated} if stated else {} for name, stated in agents.items()}
    config = Config.model_validate({"agents": tables, "simulator": {"slots": slots}, "routes": {"seeds": list(seeds)}})
    config = config.model_copy(update={"runner": config.runner.model_copy(update=runner)})
    return estimate(config, routes, load_rules(rules), evidence or {}, **options)


@pytest.mark.parametrize(
    ("rules", "stuck", "longest"),
    [("bench2drive", 60, 200.05), ("leaderboard-2.0", 180, 300 + 1.2 * 100), ("leaderboard-1.0", 180, 5 + 0.8 * 100)],
)
def test_the_worst_case_is_the_slowest_agent_until_the_rules_end_each_route(rules, stuck, longest):
    result = estimated({"slow": (10, 20), "quick": (1, 2)}, rules=rules, slots=5)
    assert result.worst_case_seconds == pytest.approx(5 * 20 * longest)  # 24 tasks are five rounds
    assert result.agents["quick"].stuck_route_seconds == (stuck, 2 * stuck)
    assert 0 < result.expected_seconds.low < result.expected_seconds.high <= result.worst_case_seconds


@pytest.mark.parametrize(
    ("rules", "runner", "untested", "stuck"),
    [
        ("bench2drive", {"kind": "evaluator"}, 2, (60, 200.05)),
        ("leaderboard-2.0", {"kind": "evaluator"}, 2, (180, 420)),
        ("leaderboard-1.0", {"kind": "evaluator"}, 0, (180, 180)),
        ("bench2drive", {"kind": "evaluator", "blocked_seconds": 5}, 0, (5, 5)),
        ("bench2drive", {"kind": "native"}, 0, (60, 60)),
    ],
)
def test_a_stuck_car_stands_longer_where_a_scenario_switches_the_blocked_test_off(rules, runner, untested, stuck):
    kinds = ("AccidentTwoWays", "NonSignalizedJunctionLeftTurn", "ControlLoss")
    routes = {kind: PlannedRoute(id=kind, town="Town01", length=1000, scenarios=[kind]) for kind in kinds}
    result = estimated({"a": (1, 1)}, routes=routes, rules=rules, runner=runner)
    assert (result.routes_without_blocked_test, result.agents["a"].stuck_route_seconds) == (untested, stuck)


def test_a_deadline_gets_the_fewest_slots_that_meet_it():
    agents, deadline = {"a": (10, 10)}, 4000
    slots = estimated(agents, deadline=deadline).slots_for_deadline
    enough, too_few = (estimated(agents, slots=n).expected_seconds.high for n in (slots, slots - 1))
    assert (slots, enough <= deadline < too_few) == (4, True)
    assert estimated(agents, deadline=100).slots_for_deadline is None


def test_measured_results_replace_the_stated_range_and_a_run_includes_its_loading(tmp_path):
    run, records = RunLog(tmp_path / "run1.log", routes=ROUTES), [record(route, game=10, ratio=2) for route in ROUTES]
    for each in records:
        run.attempt(each.route, each)
    crashed = record(99, 0, failure="Simulation crashed", game=1, ratio=500)
    file = write_checkpoint(tmp_path / "a.json", [*records, crashed])
    for source, seconds, includes_loading in ((run.path, 25, True), (file, 20, False)):
        result = estimated({"a": (50, 60)}, {"a": [load_each([str(source)], tmp_path)[0]]})
        assert result.expected_seconds == pytest.approx((12 * seconds, 12 * seconds))
        assert (result.agents["a"].wall_game, result.agents["a"].includes_loading) == ((2, 2), includes_loading)


def test_an_agent_of_unknown_speed_is_not_guessed():
    with pytest.raises(InputError, match=r"Add wall_game = \[low, high\] to \[agents.new\]"):
        estimated({"old": (1, 2), "new": None})


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_first_quarter_of_a_published_run_gives_a_range_that_covers_the_whole(name):
    """Run with -s to see each range. The quarter is in the evaluator's order, and in loopd's."""
    file = PUBLISHED[name] and real_data() / "routes" / PUBLISHED[name]
    results = load_each([str(real_data() / "results" / name)], Path(), file)[0]
    drives = {key: each.record for key, each in results.counted.items() if not each.cut_short}
    known = {
        key.route: PlannedRoute(id=key.route, town="", length=each.meta.route_length) for key, each in drives.items()
    }
    routes = {route: planned for route, planned in (results.routes or known).items() if route in known}
    total = sum(each.meta.duration_system for each in drives.values())
    assert len(drives) == len(routes) * len(results.seeds)

    position = {route: index for index, route in enumerate(routes)}
    orders = {"file order": lambda key: position[key.route], "longest first": lambda key: -routes[key.route].length}
    for label, order in orders.items():
        quarter = {key: results.counted[key] for key in sorted(drives, key=order)[: len(drives) // 4]}
        evidence = {"a": [replace(results, counted=quarter)]}
        low, high = estimated({"a": None}, evidence, routes, "leaderboard-2.0", seeds=results.seeds).expected_seconds
        print(f"\n{name}, {label}: {low / total:.2f} to {high / total:.2f} of the true {total / 3600:.1f} h", end="")
        assert low <= total <= high < 8 * low
