"""Infractions are reported as they happen, whichever runner finds them."""

import enum
import io
import json
from types import SimpleNamespace

import pytest

from loopd.worker import report
from loopd.worker.evaluator.infractions import infractions_so_far
from loopd.worker.infractions import LANES, FoundInfraction, InfractionLog, lanes_message

Type = enum.Enum("Type", "COLLISION_VEHICLE ROUTE_COMPLETION")


class Event:
    def __init__(self, kind):
        self.get_type, self.get_message = lambda: kind, lambda: "it happened"


def at(tick, speed=3):
    return SimpleNamespace(tick=tick, game=tick / 20, speed=speed, x=1, y=2)


@pytest.fixture
def reported(monkeypatch):
    monkeypatch.setattr(report, "_backlog", [])
    monkeypatch.setattr(report, "_sink", sink := io.BytesIO())
    return lambda *keys: [tuple(map(json.loads(line).get, keys)) for line in sink.getvalue().splitlines()]


def test_each_is_reported_once_and_lanes_again_when_their_share_has_moved(reported):
    log, hit = InfractionLog(), FoundInfraction("hit", "collisions_vehicle", "it happened")
    for tick, outside in enumerate((1, 1.2, 1.6, 1.6), 1):
        log.see([hit, FoundInfraction(LANES, LANES, lanes_message(outside, 100))], at(tick))
    assert reported("number", "kind", "tick") == [(1, "collisions_vehicle", 1), (2, LANES, 1), (2, LANES, 3)]


def test_a_collision_has_the_speed_of_the_impact(reported):
    log = InfractionLog()
    for tick, speed in enumerate((12, 11, 10, 10), 1):
        log.see([], at(tick, speed))
    log.see([FoundInfraction("hit", "collisions_vehicle", ""), FoundInfraction("light", "red_light", "")], at(5, 4))
    assert reported("speed") == [(10,), (4,)]


def test_the_criteria_of_either_generation_are_read():
    nodes = [
        SimpleNamespace(),
        SimpleNamespace(events=[Event(Type.ROUTE_COMPLETION), Event(Type.COLLISION_VEHICLE)]),
        SimpleNamespace(list_traffic_events=[Event(Type.COLLISION_VEHICLE)]),
        SimpleNamespace(list_traffic_events=[], _wrong_distance=5, _total_distance=20),
    ]
    found = list(infractions_so_far(SimpleNamespace(scenario_tree=SimpleNamespace(iterate=lambda: nodes))))
    assert [each.kind for each in found] == ["collisions_vehicle", "collisions_vehicle", LANES]
    assert "(25.0% of" in found[-1].message and len({each.key for each in found}) == 3
