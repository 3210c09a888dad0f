"""The base class of all sensors, and the sensors that need no view of the scene: GNSS, IMU and collision."""

import math
import zlib

import msgpack
import numpy as np

from loopd.practice.actors import Actor
from loopd.practice.dialects import Dialect
from loopd.practice.geometry import Pose
from loopd.practice.protocol import CallError, Wire
from loopd.practice.world import World

GRAVITY = 9.81

Payload = tuple[bytes | memoryview, ...]


class Sensor(Actor):
    message_type: int
    stream = 0

    def __init__(self, number: int, description: Wire, pose: Pose, dialect: Dialect) -> None:
        super().__init__(number, description, pose)
        self.dialect = dialect
        # The noise depends only on the sensor, so a route is reproducible whatever else happens on the server.
        self.random = np.random.default_rng(zlib.crc32(f"{self.type_id} {self.attributes.get('noise_seed')}".encode()))
        self._interval = np.float32(self.number("sensor_tick"))
        self.cooldown: np.float32 | None = None
        self.configure()

    def number(self, attribute: str, low: float = 0, high: float = 1e9) -> float:
        value = float(self.attributes[attribute])
        if not low <= value <= high:
            raise CallError(f"{self.type_id}: {attribute} is {value:g}, and must be from {low:g} to {high:g}")
        return value

    def is_due(self, seconds: float) -> bool:
        """Return whether the sensor measures in this frame. Call this once for each frame.

        As in Unreal Engine, the cooldown is a float32, and the time by which it overruns is taken off the next one.
        """
        if self.cooldown is None or not self._interval:
            self.cooldown = self._interval
            return True
        self.cooldown -= np.float32(seconds)
        if self.cooldown >= 0:
            return False
        self.cooldown += self._interval
        return True

    def configure(self) -> None:
        """Read the attributes, so that a bad one fails the spawn."""

    def measure(self, world: World) -> list[Payload]:
        """This frame's messages."""
        raise NotImplementedError


class Gnss(Sensor):
    message_type = 4

    def configure(self) -> None:
        self._bias = [self.number(f"noise_{axis}_bias", low=-1e9) for axis in ("lat", "lon", "alt")]
        self._deviation = [self.number(f"noise_{axis}_stddev") for axis in ("lat", "lon", "alt")]

    def measure(self, world: World) -> list[Payload]:
        fix = *self.dialect.projection(*world.town.origin, self.pose.x, self.pose.y), self.pose.z
        noise = self.random.standard_normal(3) * self._deviation + self._bias
        return [(msgpack.packb((noise + fix).tolist()),)]


class Imu(Sensor):
    message_type = 5

    def configure(self) -> None:
        self._deviation = [[self.number(f"noise_{kind}_stddev_{axis}") for axis in "xyz"] for kind in ("accel", "gyro")]

    def measure(self, world: World) -> list[Payload]:
        x, y, z = self.carrier.acceleration
        in_world = (x, y, z + GRAVITY), (0, 0, math.radians(self.carrier.yaw_rate))
        readings = in_world @ self.pose.axes().T + self.random.standard_normal((2, 3)) * self._deviation
        compass = math.radians((self.pose.yaw + 90) % 360)
        return [(msgpack.packb([*readings.tolist(), compass]),)]


class Collision(Sensor):
    message_type = 0

    def measure(self, world: World) -> list[Payload]:
        contacts = world.contacts.get(self.carrier, {}).items()
        return [(msgpack.packb([self.carrier.record(), other.record(), impulse]),) for other, impulse in contacts]
