import pytest

from loopd.errors import InputError
from loopd.formats.results import Record, read_results
from loopd.formats.rules import load_rules
from loopd.formats.scores import make_record, penalty
from loopd.formats.success import SuccessRule
from tests.support import real_data

INFRACTIONS = {
    "collisions_vehicle": ["hit", "hit again"],
    "red_light": ["ran one"],
    "outside_route_lanes": ["Agent went outside its route lanes for about 10.0 meters (10.0% of the completed route)"],
    "min_speed_infractions": ["Average speed is 50.0% of the surrounding traffic's one"],
}


def record(rules, completion=100, infractions=None, failure=None):
    return make_record(
        load_rules(rules),
        route_id="7",
        completion=completion,
        infractions=infractions or {},
        failure=failure,
        route_length=100.12345,
        duration_game=10,
        duration_system=25,
    )


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("leaderboard-1.0", 0.6 * 0.6 * 0.7 * 0.9),
        ("bench2drive", 0.6 * 0.6 * 0.7 * 0.9),
        ("leaderboard-2.0", 0.6 * 0.6 * 0.7 * 0.9 * 0.85),
        ("leaderboard-2.1", 0.9 / (1 + 0.7 + 0.7 + 0.4 + 0.2)),
    ],
)
def test_each_rule_set_prices_the_same_drive_its_own_way(rules, expected):
    assert penalty(load_rules(rules), INFRACTIONS) == pytest.approx(expected)


def test_status_and_keys_follow_the_dialect():
    new, old = record("leaderboard-2.0"), record("leaderboard-1.0")
    assert (new.route_id, new.status, len(new.infractions)) == ("RouteScenario_7_rep0", "Perfect", 12)
    assert (old.route_id, old.status, len(old.infractions)) == ("RouteScenario_7", "Completed", 9)
    assert (new.route, old.route, new.meta.route_length, new.ratio) == ("7", "7", 100.123, 2.5)
    assert list(old.model_dump()) == ["index", "route_id", "status", "infractions", "scores", "meta"]
    assert Record.model_validate_json(new.model_dump_json()) == new


def test_a_failed_route_keeps_its_partial_score_and_a_finished_one_cannot_fail():
    failed = record("bench2drive", 40, {"red_light": ["ran one"]}, "Agent got blocked")
    assert (failed.status, failed.scores.score_composed) == ("Failed - Agent got blocked", 28)
    assert not any(rule.met_by(failed) for rule in SuccessRule)
    assert record("bench2drive", failure="Agent crashed").status == "Perfect"


def test_only_minimum_speed_is_no_bar_to_success():
    succeeds = {
        kind
        for kind, said in INFRACTIONS.items()
        if SuccessRule.BENCH2DRIVE.met_by(record("bench2drive", 100, {kind: said}))
    }
    assert succeeds == {"min_speed_infractions"}


def test_an_infraction_that_the_rules_lack_is_not_dropped():
    with pytest.raises(ValueError, match="no infraction 'min_speed_infractions'"):
        record("leaderboard-1.0", infractions=INFRACTIONS)


def test_an_unknown_rule_set_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'bench2drive'"):
        load_rules("bench2drive220")


def test_published_penalties_are_reproduced():
    first = load_rules("leaderboard-1.0")
    free_stops = first.penalty.model_copy(update={"each": first.penalty.each | {"stop_infraction": 1}})
    rules = {
        "lb1_transfuser_sample": first,
        "lb1_autopilot_longest6": first.model_copy(update={"penalty": free_stops}),
        "lb2_one_route": load_rules("leaderboard-2.0"),
    }
    errors = [
        abs(penalty(rules.get(path.stem, load_rules("bench2drive")), each.infractions) - each.scores.score_penalty)
        for path in (real_data() / "results").rglob("*.json")
        for each in read_results(path).records
    ]
    assert len(errors) == 1631
    assert max(errors) < 1e-4
