"""The lanes near a route, for the views from above. The work grows with the route's length, and not with the town."""

from __future__ import annotations

import itertools
import math
from typing import Any, Iterator, Sequence

import carla

CELL = 12  # metres between the places at which the map is asked for its nearest road
REACH = 3  # cells on each side of the route
PIECE = 40  # metres of a road that are traced at once
STEP = 2
TOLERANCE = 0.05  # metres of error that are allowed when a line is simplified

_KINDS = {
    carla.LaneType.Driving: "driving",
    carla.LaneType.Bidirectional: "driving",
    carla.LaneType.Parking: "shoulder",
    carla.LaneType.Shoulder: "shoulder",
    carla.LaneType.Biking: "shoulder",
    carla.LaneType.Sidewalk: "sidewalk",
}


def lanes_near(town: carla.Map, route: Sequence[Sequence[float]]) -> list[dict[str, Any]]:
    """Return the lanes near the route. Each has a `kind`, and its `left` and `right` edges as lists of [x, y].

    Each point of `route` has x, y and z.
    """
    return [lane for road, piece in sorted(_pieces_near(town, route)) for lane in _trace(town, road, piece)]


def _pieces_near(town: carla.Map, route: Sequence[Sequence[float]]) -> set[tuple[int, int]]:
    on_route = {(round(point[0] / CELL), round(point[1] / CELL)): point[2] for point in route}
    around = list(itertools.product(range(-REACH, REACH + 1), repeat=2))
    cells = {(x + east, y + south): z for (x, y), z in on_route.items() for east, south in around}
    pieces: set[tuple[int, int]] = set()
    junctions = {}
    for (x, y), z in cells.items():
        nearest = town.get_waypoint(carla.Location(x * CELL, y * CELL, z))
        if nearest is not None:
            along = (nearest, *nearest.next(CELL / 3), *nearest.previous(CELL / 3))  # A short road fits between cells.
            pieces.update((point.road_id, int(point.s // PIECE)) for point in along)
            if nearest.is_junction:
                junctions[nearest.junction_id] = nearest
    # A junction's roads lie on top of one another, so the nearest ones are only some of them.
    for inside in junctions.values():
        for start, end in inside.get_junction().get_waypoints(carla.LaneType.Driving):
            first, last = sorted(int(point.s // PIECE) for point in (start, end))
            pieces.update((start.road_id, piece) for piece in range(first, last + 1))
    return pieces


def _trace(town: carla.Map, road: int, piece: int) -> Iterator[dict[str, Any]]:
    for side in (-1, 1):
        for lane in itertools.count(side, side):
            points = list(_waypoints(town, road, lane, piece))
            if not points:
                break
            for kind, run in itertools.groupby(points, _kind):
                edges = [_edges(point) for point in run]
                if kind and len(edges) > 1:
                    left, right = map(_simplified, zip(*edges))
                    yield {"kind": kind, "left": left, "right": right}


def _waypoints(town: carla.Map, road: int, lane: int, piece: int) -> Iterator[carla.Waypoint]:
    last = None
    for metres in range(piece * PIECE, (piece + 1) * PIECE + 1, STEP):
        point = town.get_waypoint_xodr(road, lane, metres)
        if point is None and last is not None:
            # The lane ends within this step. Find where, so that no gap shows before the next road.
            for halving in range(1, 7):
                last = town.get_waypoint_xodr(road, lane, last.s + STEP / 2**halving) or last
            yield last
            return
        if point is not None:
            last = point
            yield point


def _kind(point: carla.Waypoint) -> str | None:
    kind = _KINDS.get(point.lane_type)
    return "junction" if kind == "driving" and point.is_junction else kind


def _edges(point: carla.Waypoint) -> tuple[complex, complex]:
    """Left and right as a driver in the lane sees them."""
    pose = point.transform
    centre, yaw = complex(pose.location.x, pose.location.y), math.radians(pose.rotation.yaw)
    right = complex(-math.sin(yaw), math.cos(yaw)) * point.lane_width / 2
    return centre - right, centre + right


def _simplified(line: Sequence[complex]) -> list[list[float]]:
    kept = [line[0]]
    for point, following in zip(line[1:], line[2:]):
        chord = following - kept[-1]
        if abs(((point - kept[-1]) * chord.conjugate()).imag) > TOLERANCE * abs(chord):
            kept.append(point)
    return [[round(point.real, 2), round(point.imag, 2)] for point in (*kept, line[-1])]
