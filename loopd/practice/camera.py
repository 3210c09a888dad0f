"""The cameras: simple perspective images of colour, labels or depth, painted from far to near."""

import itertools
import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from loopd.practice.actors import Actor
from loopd.practice.geometry import Array, Box
from loopd.practice.scenery import INK, PALETTE, TAGS, Paint, ground_of, parts
from loopd.practice.sensors import Payload, Sensor
from loopd.practice.world import World

MAX_SIDE = 8192
PAINTED_SIDE = 512  # a larger image is painted small and then enlarged
NEAR, FAR = 0.2, 100.0
FAR_PLANE = 1000.0  # metres: the greatest depth that a pixel can hold
OPAQUE = np.uint32(0xFF000000)

Polygon = list[list[float]]
Pixels = NDArray[np.uint32]  # BGRA

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
# For each axis of a box, the corners of its negative face and of its positive face.
_FACES = (((0, 1, 3, 2), (4, 5, 7, 6)), ((0, 1, 5, 4), (2, 3, 7, 6)), ((0, 2, 6, 4), (1, 3, 7, 5)))


class Face(NamedTuple):
    """One side of a box, as a camera sees it."""

    outline: list[tuple[float, float]]
    ink: int
    actor: Actor
    normal: Array
    distance: float  # from the camera to the face's plane, along the normal


class Camera(Sensor):
    message_type = 13

    def configure(self) -> None:
        self._width, self._height = (int(self.number(f"image_size_{axis}", 1, MAX_SIDE)) for axis in "xy")
        fov = self.number("fov", 1, 179)
        self._header = struct.pack("<IIf", self._width, self._height, fov)
        self._zoom = math.ceil(max(self._width, self._height) / PAINTED_SIDE)
        self._size = math.ceil(self._width / self._zoom), math.ceil(self._height / self._zoom)
        u, v = self._width / self._zoom / 2, self._height / self._zoom / 2
        focal = u / math.tan(math.radians(fov / 2))
        self._lens = np.array([[u, focal, 0], [v, 0, -focal], [1, 0, 0]])

    def measure(self, world: World) -> list[Payload]:
        view = self._lens @ self.pose.axes()  # from an offset in the world to (u·depth, v·depth, depth)
        small = self._picture(world, np.linalg.inv(view), self._faces(world, view))
        pixels = small.repeat(self._zoom, axis=1)[:, : self._width].repeat(self._zoom, axis=0)[: self._height]
        return [(self._header, pixels.data.cast("B"))]

    def _picture(self, world: World, to_ray: Array, faces: list[Face]) -> Pixels:
        image = self._backdrop(world, to_ray)
        draw = ImageDraw.Draw(image)
        for face in faces:
            draw.polygon(face.outline, face.ink)
        return PALETTE.take(np.asarray(image))

    def _faces(self, world: World, view: Array) -> list[Face]:
        """The faces in view, the farthest first."""
        forward_x, forward_y, forward_z = view[2].tolist()
        distances = {}
        for actor in world.solids():
            x, y, z = (there - here for there, here in zip(actor.pose.location, self.pose.location, strict=True))
            if actor is not self.carrier and x * forward_x + y * forward_y + z * forward_z > -3:
                distances[actor] = math.hypot(x, y, z)
        return [
            face
            for actor in sorted(distances, key=distances.__getitem__, reverse=True)
            if distances[actor] < FAR
            for box, paint in parts(actor, self.pose)
            for face in self._sides(view, actor, box.at(actor.pose), paint)
        ]

    def _height_above_ground(self, world: World) -> float:
        return max(self.pose.z - world.town.ground(self.pose), 0.1)

    def _backdrop(self, world: World, to_ray: Array) -> Image.Image:
        """Paint the sky and the ground. The ground is level, so it is one perspective warp of its top-down image."""
        width, height = self._size
        image = Image.new("L", self._size, INK[Paint.SKY])
        frame = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]])
        rises = np.column_stack((frame[:, :2], frame @ to_ray[2]))
        land, sky = _clip((rises * (1, 1, -1)).tolist(), 0.002), _clip(rises.tolist(), -0.002)
        top = math.ceil(min((v for _, v, _ in land), default=height))
        if top < height:
            ground, (x, y, _) = ground_of(world.town), self.pose.location
            above = self._height_above_ground(world)
            to_ground = np.array([[-above, 0, x], [0, -above, y], [0, 0, 1]])
            warp = ground.to_pixels @ to_ground @ to_ray @ [[1, 0, 0], [0, 1, top], [0, 0, 1]]
            coefficients = (warp / (warp[2, 2] or 1e-12)).ravel()[:8].tolist()
            image.paste(
                ground.image.transform((width, height - top), Image.Transform.PERSPECTIVE, coefficients), (0, top)
            )
            if sky:
                ImageDraw.Draw(image).polygon([(u, v) for u, v, _ in sky], INK[Paint.SKY])
        return image

    def _sides(self, view: Array, actor: Actor, box: Box, paint: Paint) -> Iterator[Face]:
        axes, offset = box.centre.axes(), np.subtract(box.centre.location, self.pose.location)
        corners = ((_CORNERS * box.extent @ axes + offset) @ view.T).tolist()
        for axis, viewer in enumerate((axes @ -offset).tolist()):
            if abs(viewer) > box.extent[axis]:
                face = _clip([corners[corner] for corner in _FACES[axis][viewer > 0]], NEAR)
                if face:
                    outline = [(u / depth, v / depth) for u, v, depth in face]
                    distance = math.copysign(box.extent[axis], viewer) - viewer
                    yield Face(outline, INK[paint] + axis, actor, axes[axis], distance)


class SemanticCamera(Camera):
    """The red channel holds the semantic tag of the object at each pixel."""

    message_type = 14

    def _picture(self, world: World, to_ray: Array, faces: list[Face]) -> Pixels:
        image = Image.fromarray(TAGS.take(np.asarray(self._backdrop(world, to_ray))) << 16)
        draw = ImageDraw.Draw(image)
        for face in faces:
            draw.polygon(face.outline, self._label(face.actor))
        return np.asarray(image).view(np.uint32) | OPAQUE

    def _label(self, actor: Actor) -> int:
        return actor.semantic_tag << 16


class InstanceCamera(SemanticCamera):
    """Like the semantic camera, with the low byte of the actor's id in green and the next byte in blue."""

    message_type = 15

    def _label(self, actor: Actor) -> int:
        return super()._label(actor) | (actor.id & 0xFF) << 8 | (actor.id >> 8) & 0xFF


class DepthCamera(Camera):
    """Red, green and blue are the bytes, lowest first, of the depth along the camera's axis as a share of FAR_PLANE."""

    message_type = 1

    def _picture(self, world: World, to_ray: Array, faces: list[Face]) -> Pixels:
        image = Image.new("I", self._size)
        draw = ImageDraw.Draw(image)
        for number, face in enumerate(faces, 1):
            draw.polygon(face.outline, number)
        # On a plane, 1 / depth is linear in a pixel's coordinates. Plane 0 is the ground.
        planes = [(0, 0, -1 / self._height_above_ground(world)), *(face.normal / face.distance for face in faces)]
        per_u, per_v, constant = (np.array(planes) @ to_ray).T.astype(np.float32).take(np.asarray(image), axis=1)
        u, v = (np.arange(side, dtype=np.float32) + 0.5 for side in self._size)
        nearness = np.maximum((per_u * u + per_v * v[:, None] + constant) * FAR_PLANE, 1)
        pixels: Pixels = ((2**24 - 1) / nearness).astype(np.uint32).byteswap() >> 8 | OPAQUE
        return pixels


def _clip(polygon: Polygon, least: float) -> Polygon:
    """Return the part of a convex polygon in which the last coordinate is at least `least`."""
    kept = []
    for start, end in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        if start[2] >= least:
            kept.append(start)
        if (start[2] >= least) != (end[2] >= least):
            share = (least - start[2]) / (end[2] - start[2])
            kept.append([a + share * (b - a) for a, b in zip(start, end, strict=True)])
    return kept
