"""The places of a town at which a scenario can stand, and their features. `placement.toml` lists the features."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Iterator, NamedTuple
from xml.etree import ElementTree

import carla

from loopd.contract.generation import Placement

STEP = 2
"""Metres between the points of a lane, as in Bench2Drive's routes."""
SPACING = 5  # points between the sites of a plain road
APPROACH = 17  # the most points of a route before its scenario's junction
SHORTEST_APPROACH = 8
JUNCTION_LEAD = 3  # points before the trigger point
TURN = 35  # degrees
BEND = 25  # degrees
PARKING_WIDTH = 1.9  # metres
DRIVING_WIDTH = 2.4  # metres; a narrower lane is beginning or ending
TRAFFIC_LIGHT, STOP_SIGN = "1000001", "206"  # OpenDRIVE's signal types


class Site(NamedTuple):
    points: list[carla.Waypoint]
    """The points from the route's start to the end of the road that the scenario needs."""
    trigger: int
    """An index of `points`."""
    features: frozenset[str]
    places: dict[str, carla.Waypoint]
    """Points that a parameter can name."""


def lane_of(point: carla.Waypoint) -> tuple[int, int, int]:
    return point.road_id, point.section_id, point.lane_id


def following(point: carla.Waypoint) -> list[carla.Waypoint]:
    """Return the next points in a fixed order, because the client does not guarantee one."""
    return sorted(point.next(STEP), key=lane_of)


class Survey:
    def __init__(self, town: carla.Map) -> None:
        self.stretches = list(_stretches(town))
        """Each is one lane, from a junction to the next."""
        self.ways = [(stretch, way) for stretch in self.stretches for way in _ways(stretch[-1])]
        """Each way through a junction, after the stretch that leads to it. Its last point is past the junction."""
        self._controlled = _controlled_lights(town.to_opendrive())
        self._sides = functools.lru_cache(None)(_sides)
        self._sites: dict[tuple[int, int, int], list[Site]] = {}

    def sites(self, placement: Placement) -> list[Site]:
        """Return the sites that are long enough for the placement, whatever their features."""
        size = placement.road // STEP, placement.behind // STEP, placement.lead // STEP
        if size not in self._sites:
            self._sites[size] = list(self._on_roads(*size) if placement.road else self._at_junctions())
        return self._sites[size]

    def _on_roads(self, road: int, behind: int, lead: int) -> Iterator[Site]:
        for stretch in self.stretches:
            for index in range(max(behind, lead) + 1, len(stretch) - road, SPACING):
                shape = "bend" if abs(_angle(stretch[index], stretch[index + road * 2 // 3])) > BEND else "no_bend"
                features = self._all_along(stretch[index - behind : index + road + 1])
                if "wide" in features:
                    yield Site(stretch[index - lead : index + road + 1], lead, features | {shape}, {})

    def _at_junctions(self) -> Iterator[Site]:
        junctions: dict[int, list[tuple[list[carla.Waypoint], list[carla.Waypoint]]]] = {}
        for stretch, way in self.ways:
            junctions.setdefault(way[0].junction_id, []).append((stretch, way))
        for ways in junctions.values():
            entries = [stretch[-1] for stretch, _ in ways]
            has_lights = any(_signals(stretch, way, TRAFFIC_LIGHT) for stretch, way in ways)
            for stretch, way in ways:
                approach, arms = stretch[1:][-APPROACH:], {_arm(stretch[-1], entry) for entry in entries}
                if len(approach) < SHORTEST_APPROACH or len(arms) < 3 or "wide" not in self._all_along(approach):
                    continue
                places = _flow_into(way[-1], ways)
                direction, lights = _direction(stretch[-1], way[-1]), _signals(stretch, way, TRAFFIC_LIGHT)
                found = {
                    **dict.fromkeys((*arms, *self._all_along(approach[-3:]), direction), True),
                    "lights": any((way[0].junction_id, light) in self._controlled for light in lights),
                    "no_lights": not has_lights,
                    "stop" if _signals(stretch, way, STOP_SIGN) else "no_stop": True,
                    "turn": direction != "straight",
                    "three_arms": len(arms) == 3,
                    "joins_flow": bool(places),
                    "exit_sidewalk": "sidewalk" in self._sides(way[-1]),
                }
                yield Site(approach + way, JUNCTION_LEAD, frozenset(filter(found.get, found)), places)

    def _all_along(self, points: list[carla.Waypoint]) -> frozenset[str]:
        return frozenset.intersection(*map(self._sides, points))


def _stretches(town: carla.Map) -> Iterator[list[carla.Waypoint]]:
    """Lanes that begin at a junction or a dead end come first. Any that are then left over form rings."""

    def order(start: carla.Waypoint) -> tuple[bool, tuple[int, int, int]]:
        return any(not before.is_junction for before in start.previous(1)), lane_of(start)

    seen = set()
    for start in sorted((start for start, _ in town.get_topology() if not start.is_junction), key=order):
        stretch: list[carla.Waypoint] = []
        ahead = start.next(STEP / 2)
        while len(ahead) == 1 and not ahead[0].is_junction:
            if lane_of(ahead[0]) in seen and not (stretch and lane_of(ahead[0]) == lane_of(stretch[-1])):
                break
            seen.add(lane_of(ahead[0]))
            stretch.append(ahead[0])
            ahead = following(ahead[0])
        if stretch:
            yield stretch


def _ways(entry: carla.Waypoint) -> Iterator[list[carla.Waypoint]]:
    for first in following(entry):
        way = [first]
        while way[-1].is_junction and len(way) < 200 and following(way[-1]):
            way.append(following(way[-1])[0])
        if first.is_junction and not way[-1].is_junction:
            yield way


def _sides(point: carla.Waypoint) -> frozenset[str]:
    def is_driving(lane: carla.Waypoint | None) -> bool:
        return bool(lane and lane.lane_type == carla.LaneType.Driving and lane.lane_width > DRIVING_WIDTH)

    left, right = point.get_left_lane(), point.get_right_lane()
    outer = right
    while outer and outer.lane_type not in (carla.LaneType.Driving, carla.LaneType.Sidewalk):
        outer = outer.get_right_lane()
    can_park = right and right.lane_type in (carla.LaneType.Parking, carla.LaneType.Shoulder)
    found = {
        "wide": is_driving(point),
        "lane_left": is_driving(left) and left.lane_id * point.lane_id > 0,
        "oncoming": is_driving(left) and left.lane_id * point.lane_id < 0,
        "lane_right": is_driving(right),
        "outermost": not is_driving(right),
        "parking": can_park and right.lane_width > PARKING_WIDTH,
        "sidewalk": outer and outer.lane_type == carla.LaneType.Sidewalk,
    }
    return frozenset(filter(found.get, found))


def _angle(before: carla.Waypoint, after: carla.Waypoint) -> float:
    """In degrees. A turn to the right is positive."""
    return float((after.transform.rotation.yaw - before.transform.rotation.yaw + 180) % 360 - 180)


def _direction(before: carla.Waypoint, after: carla.Waypoint) -> str:
    angle = _angle(before, after)
    return "straight" if abs(angle) < TURN else "right" if angle > 0 else "left"


def _arm(own: carla.Waypoint, other: carla.Waypoint) -> str:
    """Where the traffic of another entry comes from."""
    angle = _angle(own, other)
    if abs(angle) > 135:
        return "from_opposite"
    return "from_behind" if abs(angle) < TURN else "from_left" if angle > 0 else "from_right"


def _signals(stretch: list[carla.Waypoint], way: list[carla.Waypoint], kind: str) -> list[str]:
    """Return the ids of the signals of this kind. A map puts a signal either just before its junction or inside it."""
    before = stretch[-6:]
    return [signal.id for signal in before[0].get_landmarks_of_type((len(before) + len(way) // 2) * STEP, kind)]


def _controlled_lights(opendrive: str) -> set[tuple[int, str]]:
    """Return (junction, light) for each traffic light that its junction lists exactly once.

    A scenario turns the ego vehicle's light green, and the junction's other lights red. If the junction lists that
    light twice, or not at all, the ego vehicle waits at a red light forever. Town10HD has both cases.
    """
    root = ElementTree.fromstring(opendrive)
    lights = {each.get("id"): {one.get("signalId", "") for one in each} for each in root.findall("controller")}
    listed = Counter(
        (int(junction.get("id", -1)), light)
        for junction in root.findall("junction")
        for controller in junction.findall("controller")
        for light in lights.get(controller.get("id"), ())
    )
    return {pair for pair, times in listed.items() if times == 1}


def _flow_into(
    end: carla.Waypoint, ways: list[tuple[list[carla.Waypoint], list[carla.Waypoint]]]
) -> dict[str, carla.Waypoint]:
    """The ends of a flow of cars that goes straight through the junction, into the lane of `end`."""
    beyond = next(
        (ahead for metres in (14, 10, 6) for ahead in end.next(metres) if lane_of(ahead) == lane_of(end)), None
    )
    for stretch, way in ways:
        is_through = lane_of(way[-1]) == lane_of(end) and _direction(stretch[-1], end) == "straight"
        if is_through and beyond:
            return {"@flow_start": stretch[-SHORTEST_APPROACH:][0], "@flow_end": beyond}
    return {}
