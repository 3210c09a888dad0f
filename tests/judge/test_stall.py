import math

import pytest

from loopd.contract.lines import Control, Neighbour, Surroundings
from loopd.journal import events as ev
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute, Task
from loopd.judge.stall import StallWatch
from loopd.results.failures.stalls import patterns
from tests.support.ticks import STEP, tick

STRAIGHT = [(metres, 0) for metres in range(0, 21, 2)]
DEAD_STEER = Control(0, -0.38, 1)


def car(number, x, y=0, yaw=0, speed=0, light=None):
    return Neighbour(number, x, y, yaw, speed, 2.4, 1, light, "vehicle")


def barrier(number, x, y=0, yaw=90):
    return Neighbour(number, x, y, yaw, 0, 0.6, 0.2, kind="prop")


def scene(seconds, *neighbours, light=None, off_lane=0, ahead=STRAIGHT, **fields):
    return seconds, Surroundings(neighbours=list(neighbours), light=light, off_lane=off_lane, ahead=ahead), fields


def watch(*scenes):
    """Every report that the scenes give, played one after another, with wall time at ten times game time."""
    watcher, reports, number = StallWatch(), [], 0
    for seconds, around, fields in scenes:
        for _ in range(round(seconds / STEP)):
            number += 1
            sampled = around if number % 10 == 0 else None
            reports.append(watcher.see(tick(number, mono=10 * number * STEP, around=sampled, **fields)))
    return [report for report in [*reports, watcher.close()] if report]


def kinds(*scenes):
    return [report.kind for report in watch(*scenes) if not report.over]


def test_a_stall_is_reported_when_recognised_and_again_with_its_whole_cost():
    first, last = watch(scene(1, speed=5), scene(40, light="green", control=DEAD_STEER), scene(1, speed=5, x=3))
    assert (first.kind, first.over, last.over, first.first_tick, last.first_tick) == ("model", False, True, 21, 21)
    assert first.game_seconds == pytest.approx(15, abs=0.6)
    assert (last.game_seconds, last.wall_seconds) == pytest.approx((39.95, 399.5))
    assert first.evidence == "a green light and a free road, with throttle 0.00, steer -0.38, brake 1.00"


def test_a_queue_names_who_waits_for_whom():
    stall = watch(scene(20, car(9, 15), car(7, 8), car(3, -7), car(4, 9, y=3.5, yaw=180)))[0]
    assert (stall.kind, stall.cycle) == ("traffic", [])
    assert stall.actors == [7, 9]
    assert stall.evidence.endswith("ego → 7 → 9")


def test_a_car_that_pushes_another_is_not_said_to_follow_the_traffic_on_its_route():
    beside = [(x, 3.5) for x in range(0, 30, 2)]
    wedged = scene(20, car(1, 4.9, yaw=180), car(2, 12, 3.5, speed=5), ahead=beside, control=Control(1, 0, 0))
    assert watch(wedged)[-1].actors == [1]


def test_a_ring_is_named():
    ring = [car(1, 8), car(2, 14, 1, yaw=90), car(3, 13, 7, yaw=180), car(4, 7, 6, yaw=270)]
    stall = watch(scene(20, *ring))[0]
    assert (stall.kind, stall.cycle) == ("traffic", [1, 2, 3, 4])
    assert stall.evidence.endswith("1 → 2 → 3 → 4 → 1")


def test_a_ring_can_hold_the_hero():
    assert watch(scene(20, car(2, 6, 1, yaw=90), car(3, 5, 7, yaw=180), car(4, -1, 6, yaw=270)))[0].cycle == [
        0,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize(
    ("standing", "kind", "actors"),
    [
        pytest.param(scene(20, barrier(5, 2.7), car(1, 9, 3.5), control=Control(1, 0, 0)), "model", [5], id="pushing"),
        pytest.param(scene(20, barrier(5, 8), car(1, -7)), "model", [5], id="not passing"),
        pytest.param(scene(20, barrier(5, 8), car(1, 30, 3.5, 180, 8)), "unclear", [5], id="waiting for a gap"),
        pytest.param(scene(20, barrier(5, 0, 5), yaw=90), "model", [5], id="facing one beside the road"),
        pytest.param(scene(20, barrier(5, 8, -3)), "model", [], id="one beside the road does not cross it"),
        pytest.param(scene(20, car(1, 8), barrier(5, 14)), "traffic", [1], id="a car stands before it"),
    ],
)
def test_a_prop_in_the_way_is_named(standing, kind, actors):
    stall = watch(standing)[0]
    assert (stall.kind, stall.actors) == (kind, actors)
    assert ("a free road" in stall.evidence) == (not actors)


BEND = [(8 * math.sin(step / 5), 8 - 8 * math.cos(step / 5)) for step in range(9)]
PARKED = {"off_lane": 1.2, "ahead": [(x, -3) for x, _ in STRAIGHT]}


@pytest.mark.parametrize(
    ("scenes", "expected"),
    [
        pytest.param([scene(10)], [], id="a short stop"),
        pytest.param([scene(60, light="red"), scene(2, light="green")], [], id="a red light"),
        pytest.param([scene(60, car(1, 8), car(2, 15, light="red"))], [], id="a queue at a red light"),
        pytest.param([scene(130, light="red")], ["unclear"], id="a light that never changes"),
        pytest.param([scene(30, light="red"), scene(6, light="green")] * 3, ["model"], id="sleeping through greens"),
        pytest.param([scene(30, car(1, 8, light="red")), scene(6, car(1, 8))] * 3, ["traffic"], id="a sleeper ahead"),
        pytest.param([scene(20, speed=0.3)], ["model"], id="creeping"),
        pytest.param([scene(4), scene(1, speed=1, x=1)] * 4, ["model"], id="rocking"),
        pytest.param([scene(20, off_lane=3, light="red")], ["model"], id="wedged"),
        pytest.param([scene(20, car(1, 8, y=3.5), car(2, -7))], ["model"], id="cars beside and behind"),
        pytest.param([scene(20, car(1, 12, y=3.5, yaw=180, speed=8))], ["model"], id="oncoming traffic"),
        pytest.param([scene(20, car(1, 7.5, 5.5, yaw=70), ahead=BEND)], ["traffic"], id="a blocker round a bend"),
        pytest.param([scene(20, car(1, 8), ahead=[], control=None)], ["traffic"], id="seen by an observer"),
        pytest.param([scene(20, *(car(n, 7 * n) for n in range(1, 9)))], ["unclear"], id="a queue out of sight"),
        pytest.param([scene(20, car(1, 10), yaw=24, control=DEAD_STEER)], ["unclear"], id="askew before a blocker"),
        pytest.param([scene(20, car(1, 19))], ["unclear"], id="far behind a blocker"),
        pytest.param([scene(20, car(1, 4.9), control=Control(1, 0, 0))], ["unclear"], id="ramming"),
        pytest.param([scene(4, car(1, 9, -15, yaw=90, speed=8)), scene(3)] * 9, ["unclear"], id="giving way"),
        pytest.param([scene(20), scene(90, car(1, 8))], ["model"], id="traffic that gathers round a dead model"),
        pytest.param([scene(9), scene(90, car(1, 8))], ["model"], id="traffic that gathers before it is a stall"),
        pytest.param([scene(4), scene(90, car(1, 7, yaw=180))], ["unclear"], id="traffic that gathers at once"),
        pytest.param([scene(1), scene(20, car(1, 8))], ["traffic"], id="a car that cuts in and stops"),
        pytest.param([scene(20, car(1, -9, -3, speed=8), **PARKED)], ["unclear"], id="leaving a parking place"),
        pytest.param([scene(20, car(1, -3, -3), **PARKED)], ["model"], id="wedged, with a car held up behind"),
        pytest.param([scene(20, car(1, 8)), scene(3)], ["traffic"], id="moving off after a lock"),
        pytest.param([scene(20, car(1, 8)), scene(20)], ["traffic", "model"], id="not moving off after a lock"),
    ],
)
def test_triage(scenes, expected):
    assert kinds(*scenes) == expected


def run_with(*stalls):
    """A run with an attempt for each (route, kind, x). Route c is in another town."""
    routes = [PlannedRoute(id=name, town="Far" if name == "c" else "Near", length=100) for name in "abc"]
    started = ev.RunStarted(
        loopd="0", name="run", config={}, rules="", agents=["m"], routes=routes, seeds=[0], fingerprint={}
    )
    events = []
    for number, (route, kind, x) in enumerate(stalls, 1):
        stall = watch(scene(20))[-1].model_copy(update={"kind": kind, "x": x, "wall_seconds": 600})
        events.append(ev.AttemptStarted(attempt=number, task=Task("m", route, 0), number=1, folder=""))
        events.append(ev.StallSeen(attempt=number, stall=stall))
    return RunState(started).fold(events)


def test_a_recurring_lock_and_a_shared_spot_are_pointed_out():
    assert patterns(run_with(("a", "traffic", 0), ("b", "traffic", 500), ("a", "model", 72), ("b", "unclear", 76))) == [
        "Traffic blocked the car in 2 tasks (routes a, b), for 20 min of wall time. "
        "Consider less traffic for every agent that you compare.",
        "The car stalled near (72, 0) in Near in 2 tasks (routes a, b), for 20 min of wall time: model, unclear.",
    ]


def test_one_tasks_retries_and_another_towns_coordinates_make_no_pattern():
    assert patterns(run_with(("a", "traffic", 0), ("a", "traffic", 0), ("c", "model", 0))) == []
