"""LiDAR and radar: rays cast at the ground and at the boxes of other actors."""

import math
import struct
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from loopd.practice.actors import Actor
from loopd.practice.geometry import ZERO, Array, Box, Pose
from loopd.practice.scenery import ground_of
from loopd.practice.sensors import Payload, Sensor
from loopd.practice.world import World

MAX_POINTS_PER_SECOND = 10_000_000

_SEMANTIC_POINT = np.dtype([("point", "<f4", 3), ("cosine", "<f4"), ("actor", "<u4"), ("tag", "<u4")])


def _rays(altitude: Array, azimuth: Array) -> Array:
    """Unit vectors as columns."""
    level = np.cos(altitude)
    parts = np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), np.sin(altitude))
    return np.array(parts, dtype=np.float32).reshape(3, -1)


def _cast(sensor: Sensor, rays: Array, reach: float, world: World) -> tuple[Array, dict[Actor, NDArray[np.intp]]]:
    """Return the length of each ray (infinity for a miss), and the rays that hit each actor, nearest actor last."""
    origin = sensor.pose
    rays = origin.axes().T.astype(np.float32) @ rays
    struck = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = max(origin.z - world.town.ground(origin), 1e-3) / np.maximum(-rays[2], 1e-9)
        in_range = {actor: math.dist(actor.pose.location, origin.location) for actor in world.solids()}
        for actor in sorted(in_range, key=in_range.__getitem__, reverse=True):
            if actor is not sensor.carrier and in_range[actor] < reach + 3:
                which, entry = _enter(actor.box, origin, rays)
                is_nearer = entry < distances[which]
                struck[actor] = which[is_nearer]
                distances[struck[actor]] = entry[is_nearer]
    distances[distances > reach] = np.inf
    return distances, struck


def _enter(box: Box, origin: Pose, rays: Array) -> tuple[NDArray[np.intp], Array]:
    """Return the rays that hit a box, and the distance of each hit.

    This is the slab test, applied only to the rays that pass through the box's bounding sphere.
    """
    offset = np.subtract(box.centre.location, origin.location, dtype=np.float32)
    tangent_squared = float(offset @ offset) - math.hypot(*box.extent) ** 2
    which = np.flatnonzero(offset @ rays > (math.sqrt(tangent_squared) if tangent_squared > 0 else -math.inf))
    axes = box.centre.axes()
    inverse = 1 / (axes @ rays[:, which])
    middle, half = (axes @ offset)[:, None] * inverse, np.array(box.extent)[:, None] * abs(inverse)
    entry, leaving = (middle - half).max(axis=0), (middle + half).min(axis=0)
    is_hit = (entry > 0) & (entry <= leaving)
    return which[is_hit], entry[is_hit]


@lru_cache(maxsize=8)
def _sweep(channels: int, upper: float, lower: float, start: float, arc: float, columns: int) -> Array:
    altitude = np.radians(np.linspace(upper, lower, channels))[:, None]
    return _rays(altitude, np.radians(start + np.linspace(0, arc, columns, endpoint=False)))


class _Scanner(Sensor):
    """A rotating fan of lasers."""

    def configure(self) -> None:
        self._channels = int(self.number("channels", 1, 1024))
        self._fan = self.number("upper_fov", -90, 90), self.number("lower_fov", -90, 90)
        self._reach = self.number("range")
        self._rate = self.number("points_per_second", high=MAX_POINTS_PER_SECOND)
        self._frequency = self.number("rotation_frequency")
        self._angle = 0.0

    def measure(self, world: World) -> list[Payload]:
        arc = round(360 * self._frequency * world.delta, 3)
        columns = round(self._rate * min(world.delta, 1) / self._channels)
        kept, points = self._scan(_sweep(self._channels, *self._fan, self._angle, arc, columns), world)
        self._angle = (self._angle + arc) % 360
        counts = np.diff(np.searchsorted(kept, np.arange(self._channels + 1) * columns))
        header = struct.pack("<fI", math.radians(self._angle), self._channels)
        return [(header, counts.astype("<u4").tobytes(), points)]

    def _scan(self, sweep: Array, world: World) -> tuple[NDArray[np.intp], bytes]:
        """Which rays gave a point, and those points."""
        raise NotImplementedError


class Lidar(_Scanner):
    message_type = 11

    def configure(self) -> None:
        super().configure()
        self._attenuation = self.number("atmosphere_attenuation_rate")
        self._dropped = self.number("dropoff_general_rate", high=1)

    def _scan(self, sweep: Array, world: World) -> tuple[NDArray[np.intp], bytes]:
        fired = np.flatnonzero(self.random.random(sweep.shape[1], dtype=np.float32) >= self._dropped)
        rays = sweep.take(fired, axis=1)
        distances, _ = _cast(self, rays, self._reach, world)
        with np.errstate(invalid="ignore"):
            points = np.vstack((rays * distances, np.exp(-self._attenuation * distances)))
        if not self.dialect.ue5:  # 0.10.0 keeps the rays that miss, as points that are not finite
            hits = np.flatnonzero(distances < np.inf)
            fired, points = fired[hits], points.take(hits, axis=1)
        return fired, points.T.astype("<f4", order="C").tobytes()


class SemanticLidar(_Scanner):
    message_type = 10

    def _scan(self, sweep: Array, world: World) -> tuple[NDArray[np.intp], bytes]:
        distances, struck = _cast(self, sweep, self._reach, world)
        hits = np.flatnonzero(distances < np.inf)
        distances[distances == np.inf] = 0
        rays = self.pose.axes().T.astype(np.float32) @ sweep
        spots = rays * distances + np.array(self.pose.location, np.float32)[:, None]
        points = np.zeros(len(distances), _SEMANTIC_POINT)
        points["point"] = (sweep * distances).T
        points["cosine"], points["tag"] = -rays[2], ground_of(world.town).tags(spots[0], spots[1])
        for actor, which in struck.items():
            points["cosine"][which] = _incidence(actor.box, spots[:, which], rays[:, which])
            points["actor"][which], points["tag"][which] = actor.id, actor.semantic_tag
        return hits, points.take(hits).tobytes()


def _incidence(box: Box, spots: Array, rays: Array) -> Array:
    """The cosine between each ray and the normal of the box's face on which it ends."""
    axes = box.centre.axes()
    beyond = abs(axes @ (spots - np.array(box.centre.location)[:, None])) - np.array(box.extent)[:, None]
    cosines: Array = abs((axes[beyond.argmax(axis=0)] * rays.T).sum(axis=1))
    return cosines


class Radar(Sensor):
    message_type = 9

    def configure(self) -> None:
        self._half_view = np.radians(
            [[self.number(f"{axis}_fov", high=180) / 2] for axis in ("vertical", "horizontal")]
        )
        self._reach = self.number("range")
        self._rate = self.number("points_per_second", high=MAX_POINTS_PER_SECOND)

    def measure(self, world: World) -> list[Payload]:
        count = round(self._rate * min(world.delta, 1))
        altitude, azimuth = self._half_view * self.random.uniform(-1, 1, (2, count))
        rays = _rays(altitude, azimuth)
        distances, struck = _cast(self, rays, self._reach, world)
        velocities = np.full((count, 3), ZERO)
        for actor, which in struck.items():
            velocities[which] = actor.velocity
        receding = ((velocities - self.carrier.velocity) @ self.pose.axes().T * rays.T).sum(axis=1)
        detections = np.column_stack((receding, azimuth, altitude, distances))[distances < np.inf]
        return [(detections.astype("<f4").tobytes(),)]
