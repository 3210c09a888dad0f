"""What a camera can see: a top-down image of the ground, and the coloured boxes that represent each actor."""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, cached_property

import carla
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from loopd.practice.actors import GREEN, RED, YELLOW, Actor, Vehicle, Walker
from loopd.practice.geometry import Array, Box, Pose, angle_between
from loopd.practice.protocol import Tag
from loopd.practice.signals import Signal, TrafficLight
from loopd.practice.town import WAYPOINT_SPACING, Town, Waypoint, pose_of

PIXELS_PER_METRE = 10.0
MAX_PIXELS = 30e6  # a large town gets a coarser image
MARGIN = 20.0


class Paint(IntEnum):
    """Colours as 0xRRGGBB. Images store indices into PALETTE."""

    GRASS = 0x6E8F5C
    SKY = 0xA9C8E8
    ROAD = 0x4A4A4F
    SIDEWALK = 0xA8A59C
    WHITE_LINE = 0xE8E8E8
    YELLOW_LINE = 0xD2B446
    VEHICLE = 0x3C64C8
    GLASS = 0x28323C
    WALKER = 0xB464B4
    PROP = 0xDC8C3C
    POLE = 0x787878
    STOP_SIGN = 0xB42828
    RED_LAMP = 0xFF0000
    YELLOW_LAMP = 0xFFFF00
    GREEN_LAMP = 0x00FF00


LAMPS = {RED: Paint.RED_LAMP, YELLOW: Paint.YELLOW_LAMP, GREEN: Paint.GREEN_LAMP}
# The brightness of the faces across a box's x, y and z axes. The palette holds all three shades of each paint.
SHADES = (1.0, 0.75, 0.88)
INK = {paint: len(SHADES) * place for place, paint in enumerate(Paint)}
PALETTE = np.array(
    [(*(round(part * shade) for part in paint.to_bytes(3, "little")), 255) for paint in Paint for shade in SHADES],
    dtype=np.uint8,
).view(np.uint32)[:, 0]  # BGRA
_BACKDROP_TAGS = {
    Paint.GRASS: Tag.TERRAIN,
    Paint.SKY: Tag.SKY,
    Paint.ROAD: Tag.ROAD,
    Paint.SIDEWALK: Tag.SIDEWALK,
    Paint.WHITE_LINE: Tag.ROAD_LINE,
    Paint.YELLOW_LINE: Tag.ROAD_LINE,
}
TAGS = np.array([_BACKDROP_TAGS.get(paint, 0) for paint in Paint for _ in SHADES], dtype=np.int32)  # by palette index


def parts(actor: Actor, viewer: Pose) -> list[tuple[Box, Paint]]:
    """An actor's boxes in its own frame, in the order to paint them."""
    if isinstance(actor, Vehicle):
        x, y, z = actor.body.extent
        body = Box(Pose(z=0.6 * z), (x, y, 0.6 * z)), Paint.VEHICLE
        cabin = Box(Pose(-0.1 * x, z=1.6 * z), (0.55 * x, 0.85 * y, 0.4 * z)), Paint.GLASS
        return [body, cabin] if viewer.z > actor.pose.z + 1.2 * z else [cabin, body]
    if isinstance(actor, Signal):
        bearing = math.degrees(math.atan2(actor.pose.y - viewer.y, actor.pose.x - viewer.x))
        face = LAMPS[actor.colour] if isinstance(actor, TrafficLight) else Paint.STOP_SIGN
        head = Box(Pose(z=3.0, yaw=90), (0.13, 0.4, 0.4))
        return [(actor.body, Paint.POLE), (head, face if angle_between(bearing, actor.heading) < 60 else Paint.GLASS)]
    return [(actor.body, Paint.WALKER if isinstance(actor, Walker) else Paint.PROP)]


class Ground:
    """A town's roads, sidewalks and lane markings from above."""

    def __init__(self, town: Town) -> None:
        spots = np.array([pose_of(waypoint)[:2] for waypoint in town.waypoints])
        corner, size = spots.min(axis=0) - MARGIN, np.ptp(spots, axis=0) + 2 * MARGIN
        self._scale = min(PIXELS_PER_METRE, math.sqrt(MAX_PIXELS / size.prod()))
        self._corner = complex(*corner)
        self.to_pixels = np.array([[1, 0, -corner[0]], [0, 1, -corner[1]], [0, 0, 1 / self._scale]])  # homogeneous
        self.image = Image.new("L", (round(size[0] * self._scale), round(size[1] * self._scale)), INK[Paint.GRASS])
        self._draw = ImageDraw.Draw(self.image)

        edges = [(start, *self._edges(start, end)) for start, end in _pieces(town)]
        streets = [edge for edge in edges if not edge[0].is_junction]
        for _, left, right in streets:
            outside = [kerb + 0.7 * (kerb - middle) for middle, kerb in zip(left, right, strict=True)]
            self._fill(Paint.SIDEWALK, left, outside)
        for _, left, right in edges:
            self._fill(Paint.ROAD, left, right)
        for waypoint, left, right in streets:
            self._mark(waypoint.left_lane_marking, left, waypoint.s)
            self._mark(waypoint.right_lane_marking, right, waypoint.s)

    def tags(self, x: Array, y: Array) -> NDArray[np.int32]:
        """Return the semantic tag of the ground at these points.

        The image's border and everything beyond it is grass.
        """
        rows = ((y - self._corner.imag) * self._scale).astype(int).clip(0, self.image.height - 1)
        columns = ((x - self._corner.real) * self._scale).astype(int).clip(0, self.image.width - 1)
        inks: NDArray[np.uint8] = self._inks[rows, columns]
        return TAGS.take(inks)

    @cached_property
    def _inks(self) -> NDArray[np.uint8]:
        return np.asarray(self.image)

    def _edges(self, *waypoints: Waypoint) -> tuple[list[complex], list[complex]]:
        """The left and right edges of a piece of lane, in pixels."""
        left, right = [], []
        for waypoint in waypoints:
            pose = pose_of(waypoint)
            middle = (complex(pose.x, pose.y) - self._corner) * self._scale
            half = 1j ** (1 + pose.yaw / 90) * waypoint.lane_width / 2 * self._scale
            left.append(middle - half)
            right.append(middle + half)
        return left, right

    def _fill(self, paint: Paint, left: list[complex], right: list[complex]) -> None:
        self._draw.polygon(_pixels(left + right[::-1]), INK[paint])

    def _mark(self, marking: carla.LaneMarking, edge: list[complex], along: float) -> None:
        is_gap = marking.type == carla.LaneMarkingType.Broken and along % 8 > 4
        if marking.type != carla.LaneMarkingType.NONE and not is_gap:
            paint = Paint.YELLOW_LINE if marking.color == carla.LaneMarkingColor.Yellow else Paint.WHITE_LINE
            self._draw.line(_pixels(edge), INK[paint])


def _pieces(town: Town) -> Iterator[tuple[Waypoint, Waypoint]]:
    """The ends of short pieces of lane that cover the town."""
    step = WAYPOINT_SPACING + 0.05
    for waypoint in town.waypoints:
        yield from ((waypoint, ahead) for ahead in waypoint.next(step))
        yield from ((behind, waypoint) for behind in waypoint.previous(step) if behind.road_id != waypoint.road_id)


def _pixels(points: list[complex]) -> list[tuple[int, int]]:
    return [(round(point.real), round(point.imag)) for point in points]


@cache
def ground_of(town: Town) -> Ground:
    return Ground(town)
