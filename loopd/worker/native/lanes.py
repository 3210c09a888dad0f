"""A town's lanes as a graph, with the nodes and costs of CARLA's own route planner.

Lanes are sampled only when a search reaches them, so a short route in a large town stays cheap.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections import defaultdict
from typing import Iterator, NamedTuple, Tuple

import carla

from loopd.worker.model.plan import RoadOption

RESOLUTION = 1.0  # metres between samples

Node = Tuple[float, float, float]


class Edge(NamedTuple):
    """A lane from its entry to its exit, or a change from a place in one lane (entry) to the next (exit)."""

    entry: carla.Waypoint
    samples: list[carla.Waypoint]
    exit: carla.Waypoint
    option: RoadOption = RoadOption.LANEFOLLOW
    loose: bool = False
    """Whether the lane is a dead end."""

    @property
    def cost(self) -> int:
        return len(self.samples) + 1 if self.option is RoadOption.LANEFOLLOW else 0

    @property
    def in_junction(self) -> bool:
        return self.option is RoadOption.LANEFOLLOW and self.entry.is_junction


class Lanes:
    def __init__(self, town: carla.Map) -> None:
        self._town = town
        self._segments: dict[Node, list[tuple[carla.Waypoint, carla.Waypoint]]] = defaultdict(list)
        self._loose: dict[Node, dict[Node, Edge]] = defaultdict(dict)
        self._ends: dict[tuple[int, int, int], tuple[Node, Node]] = {}
        self._edges: dict[Node, dict[Node, Edge]] = {}
        topology = town.get_topology()
        for entry, exit in topology:
            ends = self._ends[section_of(entry)] = _node(entry), _node(exit)
            self._segments[ends[0]].append((entry, exit))
        for _, exit in topology:
            if section_of(exit) not in self._ends:
                self._add_loose_end(exit)

    def ends(self, waypoint: carla.Waypoint) -> tuple[Node, Node] | None:
        """The nodes between which a waypoint's lane runs."""
        return self._ends.get(section_of(waypoint))

    def edges(self, node: Node) -> dict[Node, Edge]:
        """The edges that leave a node, by where they lead."""
        if node not in self._edges:
            lanes = [Edge(entry, _samples(entry, exit), exit) for entry, exit in self._segments[node]]
            edges = self._edges[node] = {_node(lane.exit): lane for lane in lanes}
            edges.update(self._loose[node])
            for lane in lanes:
                edges.update(self._lane_changes(lane))
        return self._edges[node]

    def search(self, start: Node, goal: Node) -> list[Node] | None:
        """A* from node to node. Ties go to the edge that was found first."""
        order = itertools.count(1)
        frontier = [(0.0, 0, 0, start)]
        costs, parents = {start: 0}, {start: start}
        while frontier:
            _, _, cost, node = heapq.heappop(frontier)
            if node == goal:
                path = [goal]
                while path[-1] != start:
                    path.append(parents[path[-1]])
                return path[::-1]
            if cost > costs[node]:
                continue
            for neighbour, edge in self.edges(node).items():
                through = cost + edge.cost
                if through < costs.get(neighbour, math.inf):
                    costs[neighbour], parents[neighbour] = through, node
                    heapq.heappush(frontier, (through + distance(neighbour, goal), next(order), through, neighbour))
        return None

    def _add_loose_end(self, entry: carla.Waypoint) -> None:
        samples = list(itertools.takewhile(lambda sample: section_of(sample) == section_of(entry), _onward(entry)))
        if samples:
            last = samples[-1].transform.location
            start, end = self._ends[section_of(entry)] = _node(entry), (last.x, last.y, last.z)
            self._loose[start][end] = Edge(entry, samples, samples[-1], loose=True)

    def _lane_changes(self, lane: Edge) -> Iterator[tuple[Node, Edge]]:
        """To each side, the first change that the markings allow."""
        sides = [RoadOption.CHANGELANERIGHT, RoadOption.CHANGELANELEFT]
        for sample in () if lane.entry.is_junction else lane.samples:
            for side in tuple(sides):
                beside = _lane_beside(sample, side)
                ends = beside and self.ends(self._town.get_waypoint(beside.transform.location))
                if ends:
                    sides.remove(side)
                    yield ends[0], Edge(sample, [], beside, side)


def section_of(waypoint: carla.Waypoint) -> tuple[int, int, int]:
    return waypoint.road_id, waypoint.section_id, waypoint.lane_id


def distance(one: Node, other: Node) -> float:
    return math.sqrt(sum((a - b) ** 2 for a, b in zip(one, other)))


def _node(waypoint: carla.Waypoint) -> Node:
    location = waypoint.transform.location
    return round(location.x), round(location.y), round(location.z)


def _onward(waypoint: carla.Waypoint) -> Iterator[carla.Waypoint]:
    """Samples from here on, until the road ends or comes round again."""
    seen = set()
    following = waypoint.next(RESOLUTION)
    while following and following[0].id not in seen:
        seen.add(following[0].id)
        yield following[0]
        following = following[0].next(RESOLUTION)


def _samples(entry: carla.Waypoint, exit: carla.Waypoint) -> list[carla.Waypoint]:
    end = exit.transform.location
    if entry.transform.location.distance(end) <= RESOLUTION:
        return list(itertools.islice(_onward(entry), 1))
    return list(
        itertools.takewhile(lambda sample: sample.transform.location.distance(end) > RESOLUTION, _onward(entry))
    )


def _lane_beside(sample: carla.Waypoint, side: RoadOption) -> carla.Waypoint | None:
    right = side is RoadOption.CHANGELANERIGHT
    marking = sample.right_lane_marking if right else sample.left_lane_marking
    if not marking or not marking.lane_change & (carla.LaneChange.Right if right else carla.LaneChange.Left):
        return None
    beside = sample.get_right_lane() if right else sample.get_left_lane()
    drivable = beside and beside.lane_type == carla.LaneType.Driving and beside.road_id == sample.road_id
    return beside if drivable else None
