"""From a route's keypoints to the dense plan that the official evaluators would drive."""

from __future__ import annotations

import itertools
import math
from typing import Iterator, NamedTuple, Sequence

import carla

from loopd.contract.causes import Cause
from loopd.worker import report
from loopd.worker.model.plan import RoadOption, pose_numbers, transform
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.lanes import RESOLUTION, Edge, Lanes, Node, distance, section_of
from loopd.worker.vectors import dot, flat_distance, length, rightward

SPAWN_HEIGHT = 0.5
STRAIGHT_BELOW = math.radians(35)
LANE_CHANGE_SAMPLES = 5
FAR_FROM_A_LANE = 10  # metres


class Point(NamedTuple):
    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float
    option: int

    @property
    def location(self) -> carla.Location:
        return carla.Location(self.x, self.y, self.z)

    @property
    def transform(self) -> carla.Transform:
        return transform(*self[:6])


class DensePlan:
    """The dense route.

    Its first point is the ego vehicle's spawn point above the road, and counts towards the length.
    """

    def __init__(self, points: Sequence[Point]) -> None:
        self.points = points
        self.locations = [point.location for point in points]
        self.metres = [0.0, *itertools.accumulate(a.distance(b) for a, b in zip(self.locations, self.locations[1:]))]
        self.length = self.metres[-1]
        self._forwards = [point.transform.get_forward_vector() for point in points]

    def passed(self, location: carla.Location, last: int, window: int) -> list[int]:
        """Which of the `window` points after point `last` lie behind this location."""
        following = range(last + 1, min(last + 1 + window, len(self.points)))
        return [index for index in following if dot(self._forwards[index], location - self.locations[index]) > 0]


class PlanPoint(NamedTuple):
    waypoint: carla.Waypoint
    option: RoadOption


def plan_route(town: carla.Map, keypoints: Sequence[Sequence[float]]) -> DensePlan:
    _note_far_keypoints(town, keypoints)
    points = [
        Point(*pose_numbers(step.waypoint.transform), int(step.option)) for step in Planner(town).trace(keypoints)
    ]
    if len({point[:2] for point in points}) < 2:
        fix = "Move its end further along the lane, or add a keypoint between its start and its end"
        raise RouteEnded(Cause.SETUP_FAILED, f"the route has no length, as it ends at or just behind its start. {fix}")
    return DensePlan([points[0]._replace(z=points[0].z + SPAWN_HEIGHT), *points[1:]])


def keypoint_length(keypoints: Sequence[Node]) -> float:
    return sum(distance(start, end) for start, end in zip(keypoints, keypoints[1:]))


def _note_far_keypoints(town: carla.Map, keypoints: Sequence[Sequence[float]]) -> None:
    """Warn of a keypoint far from any lane. It still snaps to one, but the route is probably for another town."""
    places = [carla.Location(*keypoint) for keypoint in keypoints]
    metres = [flat_distance(place, town.get_waypoint(place).transform.location) for place in places]
    if max(metres) > FAR_FROM_A_LANE:
        number = metres.index(max(metres)) + 1
        text = f"Keypoint {number} is {max(metres):.0f} m from the lane that it snaps to. Is the route for this town?"
        report.note("keypoints", text, "warning")


class Planner:
    def __init__(self, town: carla.Map) -> None:
        self._town, self._lanes = town, Lanes(town)
        # Both carry over between legs, as in CARLA's planner, because agents were trained on its road options.
        self._option = RoadOption.LANEFOLLOW
        self._junction_exit: Node | None = None

    def trace(self, keypoints: Sequence[Sequence[float]]) -> list[PlanPoint]:
        steps = []
        for number, (start, end) in enumerate(zip(keypoints, keypoints[1:]), 1):
            leg = self._leg(carla.Location(*start), carla.Location(*end))
            if leg is None:
                problem = f"no lane leads from keypoint {number} to keypoint {number + 1}"
                fix = "Check that both keypoints are on lanes that run in the route's direction"
                raise RouteEnded(Cause.SETUP_FAILED, f"{problem}. {fix}")
            steps += leg
        return steps

    def _leg(self, origin: carla.Location, destination: carla.Location) -> list[PlanPoint] | None:
        here = self._town.get_waypoint(origin)
        nodes = self._nodes(here, self._town.get_waypoint(destination))
        if nodes is None:
            return None
        edges = [self._lanes.edges(start)[end] for start, end in zip(nodes, nodes[1:])]
        steps = []
        for index, edge in enumerate(edges):
            self._option = self._decide(nodes, edges, index) if index else edge.option
            if edge.option is not RoadOption.LANEFOLLOW:
                waypoints = [here, self._after_lane_change(here, edge)]
            else:
                waypoints = list(self._along(edge, here, destination if index == len(edges) - 1 else None))
            steps += [PlanPoint(waypoint, self._option) for waypoint in waypoints]
            here = waypoints[-1]
        return steps

    def _nodes(self, origin: carla.Waypoint | None, destination: carla.Waypoint | None) -> list[Node] | None:
        first, last = origin and self._lanes.ends(origin), destination and self._lanes.ends(destination)
        if not first or not last:
            return None
        nodes = self._lanes.search(first[0], last[0])
        return nodes and [*nodes, last[1]]

    def _along(self, lane: Edge, here: carla.Waypoint, destination: carla.Location | None) -> Iterator[carla.Waypoint]:
        """The lane from its sample nearest to here, until the destination is near or already behind."""
        path = [lane.entry, *lane.samples, lane.exit]
        first = _nearest(path, here)
        goal = None if destination is None else self._town.get_waypoint(destination)
        behind = goal is not None and _nearest(path, goal) < first
        for waypoint in path[first:]:
            yield waypoint
            if destination is not None and waypoint.transform.location.distance(destination) < 2 * RESOLUTION:
                return
            if behind and section_of(waypoint) == section_of(goal):
                return

    def _after_lane_change(self, here: carla.Waypoint, change: Edge) -> carla.Waypoint:
        ends = self._lanes.ends(change.exit)
        lane = self._lanes.edges(ends[0])[ends[1]] if ends else change
        if not lane.samples:
            return lane.exit
        return lane.samples[min(_nearest(lane.samples, here) + LANE_CHANGE_SAMPLES, len(lane.samples) - 1)]

    def _decide(self, nodes: list[Node], edges: list[Edge], index: int) -> RoadOption:
        """The option of an edge that is not the first of its leg. All of a junction's edges share one turn."""
        before, edge = edges[index - 1], edges[index]
        if edge.in_junction and self._junction_exit not in (None, nodes[index - 1]):
            return self._option
        self._junction_exit = None
        if not edge.in_junction or before.in_junction or before.option is not RoadOption.LANEFOLLOW:
            return edge.option
        crossing = list(itertools.takewhile(lambda each: each.in_junction, edges[index:]))
        self._junction_exit = nodes[index + len(crossing)]
        if before.loose or crossing[-1].loose:
            return edge.option
        others = [other for other in self._lanes.edges(nodes[index]).values() if other is not edge]
        return _turn(before, crossing[-1], [other for other in others if other.option is RoadOption.LANEFOLLOW])


def _turn(before: Edge, last: Edge, others: list[Edge]) -> RoadOption:
    """Classify a turn. An exit that is further left or right than all others is that turn, whatever its own angle."""
    into, out = before.exit.transform.get_forward_vector(), last.exit.transform.get_forward_vector()
    if dot(into, out) > math.cos(STRAIGHT_BELOW):
        return RoadOption.STRAIGHT
    chords = [other.exit.transform.location - other.entry.transform.location for other in others]
    sides = [rightward(into, chord) / length(chord) for chord in chords if length(chord)] or [0]
    side = rightward(into, out)
    if min(sides) <= side <= max(sides):
        return RoadOption.LEFT if side < 0 else RoadOption.RIGHT
    return RoadOption.LEFT if side < min(sides) else RoadOption.RIGHT


def _nearest(path: list[carla.Waypoint], waypoint: carla.Waypoint) -> int:
    location = waypoint.transform.location
    return min(range(len(path)), key=lambda index: path[index].transform.location.distance(location))
