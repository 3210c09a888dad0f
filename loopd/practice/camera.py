"""The RGB camera: a plain perspective picture, painted far to near."""

import itertools
import math
import struct

import numpy as np
from PIL import Image, ImageDraw

from loopd.practice.geometry import Array, Box
from loopd.practice.scenery import INK, PALETTE, Paint, ground_of, parts
from loopd.practice.sensors import Payload, Sensor
from loopd.practice.world import World

MAX_SIDE = 8192
PAINTED_SIDE = 512  # a larger picture is painted small and enlarged
NEAR, FAR = 0.2, 100.0

Polygon = list[list[float]]

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
# For each axis of a box, the corners of its negative face and of its positive face.
_FACES = (((0, 1, 3, 2), (4, 5, 7, 6)), ((0, 1, 5, 4), (2, 3, 7, 6)), ((0, 2, 6, 4), (1, 3, 7, 5)))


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
        image = self._backdrop(world, np.linalg.inv(view))
        draw = ImageDraw.Draw(image)
        forward_x, forward_y, forward_z = view[2].tolist()
        distances = {}
        for actor in world.solids():
            x, y, z = (there - here for there, here in zip(actor.pose.location, self.pose.location, strict=True))
            if actor is not self.carrier and x * forward_x + y * forward_y + z * forward_z > -3:
                distances[actor] = math.hypot(x, y, z)
        for actor in sorted(distances, key=distances.__getitem__, reverse=True):
            if distances[actor] < FAR:
                for box, paint in parts(actor, self.pose):
                    self._paint(draw, view, box.at(actor.pose), paint)

        pixels = PALETTE.take(np.asarray(image)).repeat(self._zoom, axis=1)[:, : self._width]
        return [(self._header, pixels.repeat(self._zoom, axis=0)[: self._height].data.cast("B"))]

    def _backdrop(self, world: World, to_ray: Array) -> Image.Image:
        """Sky, and level ground: a plane seen in perspective is one warp of its picture from above."""
        width, height = self._size
        image = Image.new("L", self._size, INK[Paint.SKY])
        frame = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]])
        rises = np.column_stack((frame[:, :2], frame @ to_ray[2]))
        land, sky = _clip((rises * (1, 1, -1)).tolist(), 0.002), _clip(rises.tolist(), -0.002)
        top = math.ceil(min((v for _, v, _ in land), default=height))
        if top < height:
            ground, (x, y, z) = ground_of(world.town), self.pose.location
            above = max(z - world.town.ground(self.pose), 0.1)
            to_ground = np.array([[-above, 0, x], [0, -above, y], [0, 0, 1]])
            warp = ground.to_pixels @ to_ground @ to_ray @ [[1, 0, 0], [0, 1, top], [0, 0, 1]]
            coefficients = (warp / (warp[2, 2] or 1e-12)).ravel()[:8].tolist()
            image.paste(
                ground.image.transform((width, height - top), Image.Transform.PERSPECTIVE, coefficients), (0, top)
            )
            if sky:
                ImageDraw.Draw(image).polygon([(u, v) for u, v, _ in sky], INK[Paint.SKY])
        return image

    def _paint(self, draw: ImageDraw.ImageDraw, view: Array, box: Box, paint: Paint) -> None:
        axes, offset = box.centre.axes(), np.subtract(box.centre.location, self.pose.location)
        corners = ((_CORNERS * box.extent @ axes + offset) @ view.T).tolist()
        for axis, viewer in enumerate((axes @ -offset).tolist()):
            if abs(viewer) > box.extent[axis]:
                face = _clip([corners[corner] for corner in _FACES[axis][viewer > 0]], NEAR)
                if face:
                    draw.polygon([(u / depth, v / depth) for u, v, depth in face], INK[paint] + axis)


def _clip(polygon: Polygon, least: float) -> Polygon:
    """The part of a convex polygon where the last coordinate is at least that much."""
    kept = []
    for start, end in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        if start[2] >= least:
            kept.append(start)
        if (start[2] >= least) != (end[2] >= least):
            share = (least - start[2]) / (end[2] - start[2])
            kept.append([a + share * (b - a) for a, b in zip(start, end, strict=True)])
    return kept
