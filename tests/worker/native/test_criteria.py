"""Each criterion against an agent that really commits its infraction. A route's id names the agent's vice."""

from itertools import groupby

import numpy as np
import pytest

from loopd.formats.scores import stated_percentage
from tests.support.runs import stamps_of, start
from tests.worker.native import layout
from tests.worker.native.layout import AGENTS, STREET, driven, route, write_routes

OFFENDER = {"file": AGENTS / "offender.py", "in_process": True, "env": {"VICE": "{route}", "FOLDER": "{folder}"}}
CLEARING_SKY = """<weathers>
    <weather route_percentage="0" cloudiness="100" fog_density="7" glitter="1"/>
    <weather route_percentage="100" cloudiness="0" fog_density="7"/>
</weathers>"""
A_SCENARIO = """<scenarios>
    <scenario name="ControlLoss_1" type="ControlLoss"><trigger_point x="30" y="1.75" z="0" yaw="0"/></scenario>
</scenarios>"""


def offend(folder, *routes, simulator=None, **runner):
    tables = {
        "routes": write_routes(folder, *routes),
        "runner": {"kind": "native", **runner},
        "simulator": simulator or {},
    }
    return driven(start(folder, agents={"offender": OFFENDER}, **tables))


@pytest.fixture(scope="module")
def under_2_0(tmp_path_factory):
    return offend(
        tmp_path_factory.mktemp("under_2_0"),
        *(route(vice, STREET) for vice in ("car", "walker", "barrier", "pavement", "wrong-way")),
        route("runs-the-light", layout.ACROSS_A_RED_LIGHT),
        route("obeys-the-light", layout.ACROSS_A_RED_LIGHT),
        route("runs-the-sign", layout.PAST_A_STOP_SIGN),
        route("obeys-the-sign", layout.PAST_A_STOP_SIGN),
        route("never-turns", [(-1.75, 68), (-20, 84.75)]),
        route("weather", [(30, 21.75), (55, 1.75)], extra=CLEARING_SKY + A_SCENARIO),
        simulator={"faults": ["double-spawn:always"]},
    )


@pytest.mark.parametrize(
    ("vice", "kind", "words", "score"),
    [
        ("car", "collisions_vehicle", "Agent collided against object with type=vehicle.audi.tt and id=", 60),
        ("walker", "collisions_pedestrian", "Agent collided against object with type=walker.pedestrian.0001", 50),
        ("barrier", "collisions_layout", "Agent collided against object with type=static.prop.streetbarrier", 65),
        ("runs-the-light", "red_light", "Agent ran a red light ", 70),
        ("runs-the-sign", "stop_infraction", "Agent ran a stop with id=", 80),
    ],
)
def test_an_infraction_counts_once_and_nothing_else_fires(under_2_0, vice, kind, words, score):
    drive = under_2_0[vice]
    assert list(drive.infractions) == [kind]
    (message,) = drive.infractions[kind]
    assert message.startswith(words)
    assert (drive.record.status, drive.record.scores.score_composed) == ("Completed", score)


@pytest.mark.parametrize("vice", ["obeys-the-light", "obeys-the-sign"])
def test_a_clean_drive_past_the_same_signal_is_perfect(under_2_0, vice):
    drive = under_2_0[vice]
    assert any(tick.speed < 0.1 for tick in drive.ticks[40:]), "it never had to stop"
    assert (drive.infractions, drive.record.status, drive.record.scores.score_composed) == ({}, "Perfect", 100)


@pytest.mark.parametrize(
    ("vice", "is_outside"), [("pavement", lambda y: y > 3.5 + 0.5), ("wrong-way", lambda y: y < 0)]
)
def test_driving_outside_the_lanes_costs_its_share_of_the_route(under_2_0, vice, is_outside):
    drive = under_2_0[vice]
    assert list(drive.infractions) == ["outside_route_lanes"]
    (message,) = drive.infractions["outside_route_lanes"]
    left_at = next(tick.x for tick in drive.ticks if is_outside(tick.y))
    metres = float(message.split(" ")[8])  # where the official tools look
    assert metres == pytest.approx(drive.ticks[-1].x - left_at, abs=1.5)
    assert stated_percentage(message) == pytest.approx(100 * metres / drive.record.meta.route_length, abs=0.1)
    assert drive.record.scores.score_composed == pytest.approx(100 - stated_percentage(message))


def test_a_car_30_metres_from_its_route_has_deviated_and_keeps_its_partial_score(under_2_0):
    drive = under_2_0["never-turns"]
    assert drive.record.status == "Failed - Agent deviated from the route"
    assert len(drive.infractions["route_dev"]) == 1
    assert drive.ticks[-1].y == pytest.approx(84.75 + 30, abs=1.5)
    assert 0 < drive.record.scores.score_composed <= drive.record.scores.score_route < 100


def test_the_weather_follows_the_route(under_2_0):
    drive = under_2_0["weather"]
    cloudiness, fog, sun = np.transpose(drive.diary["weathers"])
    assert cloudiness == pytest.approx([100] + [100 - tick.completion for tick in drive.ticks[:-1]], abs=0.01)
    assert (set(fog), set(sun)) == ({7}, {70})
    assert "glitter" in drive.note("weather").text


def test_a_route_with_a_scenario_is_scored_and_stamped(under_2_0):
    drive = under_2_0["weather"]
    assert drive.record.status == "Perfect"
    assert drive.note("scenarios").data == {"planned": ["ControlLoss_1"], "ran": [], "missing": ["ControlLoss_1"]}
    assert drive.note("scenarios").text in stamps_of(drive.attempt)
    assert len(stamps_of(under_2_0["car"].attempt)) == len(stamps_of(drive.attempt)) - 1


def test_a_keypoint_far_from_any_lane_is_logged(under_2_0):
    assert under_2_0["weather"].note("keypoints").text.startswith("Keypoint 1 is 20 m from the lane")
    assert "keypoints" not in [note.topic for note in under_2_0["car"].attempt.notes]


def test_the_trace_shows_the_light_and_the_way_off_the_lane(under_2_0):
    def surroundings(vice):
        return [tick.around for tick in under_2_0[vice].ticks if tick.around]

    assert [light for light, _ in groupby(around.light for around in surroundings("obeys-the-light"))][-3:] == [
        "red",
        "green",
        None,
    ]
    assert surroundings("pavement")[-1].off_lane == pytest.approx(3.2 - 1.75, abs=0.3)
    assert {around.off_lane for around in surroundings("weather")} == {0}


def test_a_spawn_that_reports_failure_leaves_one_hero(under_2_0):
    for drive in under_2_0.values():
        assert "was spawned, although" in drive.note("hero").text
        assert drive.diary["heroes"] == 1


def test_leaderboard_1_has_its_own_limits(tmp_path):
    drives = offend(
        tmp_path,
        route("creeping", STREET),
        route("runs-the-sign", layout.PAST_A_STOP_SIGN),
        route("brushes-the-sign", [(55, 1.75), (91.75, -16)]),
        route("wide", STREET),
        rules="leaderboard-1.0",
    )
    creeping = drives["creeping"]
    assert (creeping.record.status, list(creeping.infractions)) == ("Failed - Agent timed out", ["route_timeout"])
    assert creeping.record.meta.route_length == 30  # between the keypoints
    assert creeping.record.meta.duration_game == pytest.approx(5 + 0.8 * 30, abs=1.2)
    # A sign counts only if the car has entered a box round the sign itself, which here stands at the kerb.
    assert list(drives["brushes-the-sign"].infractions) == ["stop_infraction"]
    assert not drives["runs-the-sign"].infractions
    assert max(tick.y for tick in drives["wide"].ticks) > 3.5 + 0.5
    assert not drives["wide"].infractions, "the margin is 1.3 m"


@pytest.mark.long
def test_the_tighter_blocked_rule_ends_a_creeping_car_and_is_stamped(tmp_path):
    drives = offend(tmp_path, route("creeping", STREET), route("clean", STREET), rules="bench2drive", blocked_speed=0.5)
    creeping = drives["creeping"]
    assert 0.1 < creeping.ticks[-1].speed < 0.5
    assert (creeping.record.status, len(creeping.infractions["vehicle_blocked"])) == ("Failed - Agent got blocked", 1)
    assert creeping.record.meta.duration_game == pytest.approx(60, abs=0.11)
    for drive in drives.values():
        assert drive.note("override").data == {"blocked_speed": 0.5}
        assert drive.note("override").text in stamps_of(drive.attempt)
    # Bench2Drive records the speed of every part, and never penalises it.
    assert list(drives["clean"].infractions) == ["min_speed_infractions"]
    assert drives["clean"].record.scores.score_composed == 100


@pytest.mark.long
def test_the_slow_endings_of_leaderboard_2(tmp_path):
    drives = offend(tmp_path, route("parked", STREET), route("circling", STREET))
    parked, circling = drives["parked"].record, drives["circling"].record
    assert (parked.status, parked.meta.duration_game) == ("Failed - Agent got blocked", pytest.approx(180, abs=0.11))
    metres = circling.meta.route_length * circling.scores.score_route / 100
    assert circling.status == "Failed - Agent timed out"
    assert circling.meta.duration_game == pytest.approx(300 + 1.2 * metres, abs=0.2)


@pytest.mark.long
def test_the_slow_endings_of_bench2drive(tmp_path):
    drives = offend(tmp_path, route("parked", STREET), route("circling", STREET), rules="bench2drive")
    parked, circling = drives["parked"].record, drives["circling"].record
    assert (parked.status, parked.meta.duration_game) == ("Failed - Agent got blocked", pytest.approx(60, abs=0.11))
    assert (circling.status, circling.meta.duration_game) == ("Failed - TickRuntime", 200.05)
