"""Things in the world, and how vehicles and walkers move."""

import math
import struct

from loopd.practice.geometry import ZERO, Box, Pose, Vector, standing, turned
from loopd.practice.protocol import ACTOR_STATE, Tag, VehicleControl, Wire, write_box

RED, YELLOW, GREEN = range(3)
ACTIVE, DORMANT = 1, 2

SPEED_LIMIT = 30.0  # km/h
MASS = 1700.0
WHEELBASE = 2.9
MAX_STEER = 55.0  # degrees
ENGINE, BRAKES, ROLLING = 5.0, 9.0, 0.15  # m/s²
DRAG = 0.2  # m/s² for each m/s

_VEHICLE_DETAIL = struct.Struct("<3f3?ifB?I")
_WALKER_DETAIL = struct.Struct("<4f?")


class Actor:
    """Something that stays where it is put: a prop, the spectator."""

    semantic_tag = Tag.STATIC

    def __init__(self, number: int, description: Wire, pose: Pose, extent: Vector = ZERO) -> None:
        self.id = number
        self.description = description
        self.type_id: str = description[1]
        self.attributes: dict[str, str] = {name: value for name, _, value in description[2]}
        self.pose = pose
        self.body = standing(extent)
        self.bounding_box = self.body
        self.is_solid = extent != ZERO
        self.has_physics = True
        self.is_dormant = False  # on a large map, far from the ego vehicle
        self.parent: Actor | None = None
        self.mount = Pose()  # in the parent's frame
        self.token = b""
        self.velocity = self.acceleration = ZERO
        self.yaw_rate = 0.0  # degrees per second

    @property
    def carrier(self) -> "Actor":
        return self.parent or self

    @property
    def box(self) -> Box:
        return self.body.at(self.pose)

    def set_velocity(self, velocity: Vector) -> None:
        """Do nothing: only vehicles and walkers can move."""

    def record(self) -> Wire:
        parent = self.parent.id if self.parent else 0
        return [self.id, parent, self.description, write_box(self.bounding_box), bytes([self.semantic_tag]), self.token]

    def state(self) -> bytes:
        motion = *self.velocity, 0, 0, self.yaw_rate, *self.acceleration
        return ACTOR_STATE.pack(self.id, DORMANT if self.is_dormant else ACTIVE, *self.pose, *motion, self.detail())

    def detail(self) -> bytes:
        return b""


class Mover(Actor):
    """An actor that proposes a move in each step. The world allows or stops the move."""

    speed = 0.0
    clearance = 0.0  # the height of the actor's origin above the ground

    def propose(self, seconds: float) -> tuple[Pose, float]:
        """Return the pose and speed that the actor would have after these seconds, if nothing stops it."""
        raise NotImplementedError

    def move(self, pose: Pose, speed: float, seconds: float) -> None:
        (old_x, old_y, _), (x, y) = self.velocity, turned(speed, 0, self.course(pose))
        self.velocity = x, y, 0.0
        self.acceleration = (x - old_x) / seconds, (y - old_y) / seconds, 0.0
        self.yaw_rate = math.remainder(pose.yaw - self.pose.yaw, 360) / seconds
        self.pose, self.speed = pose, speed

    def halt(self) -> None:
        self.speed = self.yaw_rate = 0.0
        self.velocity = self.acceleration = ZERO

    def course(self, pose: Pose) -> float:
        return pose.yaw

    def set_velocity(self, velocity: Vector) -> None:
        self.speed, _ = turned(velocity[0], velocity[1], -self.pose.yaw)


class Vehicle(Mover):
    """A kinematic bicycle."""

    semantic_tag = Tag.CAR
    command = VehicleControl()  # the latest control that a client sent
    applied = VehicleControl()  # the control that drives the vehicle in this step
    reported = VehicleControl()  # the control that is reported to clients as applied
    constant_speed: float | None = None
    steering_power = 1
    lamps = 0
    light_id, light_state = 0, GREEN  # the traffic light at which the vehicle is, and its colour

    def propose(self, seconds: float) -> tuple[Pose, float]:
        speed = self._next_speed(seconds) if self.constant_speed is None else self.constant_speed
        if not speed:
            return self.pose, 0.0
        slip, distance = self._slip(), speed * seconds
        turn = math.degrees(distance * math.sin(math.radians(slip)) / (WHEELBASE / 2))
        return self.pose.carry(Pose(*turned(distance, 0, slip + turn / 2), yaw=turn)), speed

    def course(self, pose: Pose) -> float:
        return pose.yaw + self._slip()

    def _slip(self) -> float:
        """The angle between where the car points and where its centre goes."""
        steer = _clamp(self.applied.steer, -1)
        wheels = math.radians(MAX_STEER * math.copysign(abs(steer) ** self.steering_power, steer))
        return math.degrees(math.atan(math.tan(wheels) / 2))

    def _next_speed(self, seconds: float) -> float:
        control = self.applied
        speed = self.speed + ENGINE * _clamp(control.throttle) * _clamp(_gear(control), -1) * seconds
        resistance = BRAKES * max(_clamp(control.brake), control.hand_brake) + ROLLING + DRAG * abs(speed)
        return math.copysign(max(abs(speed) - resistance * seconds, 0), speed)

    def detail(self) -> bytes:
        gear = _gear(self.reported)
        control = self.reported._replace(gear=gear, reverse=gear < 0)
        return _VEHICLE_DETAIL.pack(*control, SPEED_LIMIT, self.light_state, bool(self.light_id), self.light_id)


def _gear(control: VehicleControl) -> int:
    """The gear that is engaged, which CARLA reports in place of the one that it was sent. 0 is neutral."""
    if control.reverse:
        return -1
    return control.gear if control.manual_gear_shift else int(control.throttle > 0)


def _clamp(value: float, low: float = 0) -> float:
    """Limit the value to [low, 1]. NaN, which the Traffic Manager sometimes sends, becomes 0."""
    return 0.0 if math.isnan(value) else min(max(value, low), 1)


class Walker(Mover):
    semantic_tag = Tag.PEDESTRIAN
    direction, pace = ZERO, 0.0

    def __init__(self, number: int, description: Wire, pose: Pose, extent: Vector) -> None:
        super().__init__(number, description, pose, extent)
        self.body = self.bounding_box = Box(Pose(), extent)
        self.clearance = extent[2]

    def propose(self, seconds: float) -> tuple[Pose, float]:
        x, y, _ = self.direction
        speed = self.pace * min(math.hypot(x, y), 1)
        if not speed:
            return self.pose, 0.0
        facing = Pose(*self.pose.location, yaw=math.degrees(math.atan2(y, x)))
        return facing.carry(Pose(speed * seconds)), speed

    def detail(self) -> bytes:
        return _WALKER_DETAIL.pack(*self.direction, self.pace, False)
