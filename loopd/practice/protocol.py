"""The shapes of CARLA's calls and streams. RPC structs are msgpack arrays; stream messages are packed bytes."""

import math
import struct
from enum import IntEnum
from typing import Any, NamedTuple

from loopd.practice.geometry import Box, Pose, Vector

Wire = Any  # a value as msgpack carries it

EPISODE_STREAM = 1
VECTOR_LIMIT = 1e7

STREAM_ID = struct.Struct("<I")
EPISODE_HEADER = struct.Struct("<Qdf12xI")  # episode id, platform time, delta seconds, map changed
ACTOR_STATE = struct.Struct("<IB15f54s")  # id, state, pose, velocity, angular velocity, acceleration, detail
_MESSAGE_HEADER = struct.Struct("<IQQd6f")  # length of the rest, type, frame, seconds, pose
_TOKEN = struct.Struct("<IHB17x")  # stream id, port, TCP; with no address, the client uses its RPC host


class CallError(Exception):
    """The simulator rejects a call. The client raises RuntimeError with this text."""


class Tag(IntEnum):
    """CARLA's semantic tags, as numbered from 0.9.14 on."""

    ROAD = 1
    SIDEWALK = 2
    TRAFFIC_LIGHT = 7
    TRAFFIC_SIGN = 8
    TERRAIN = 10
    SKY = 11
    PEDESTRIAN = 12
    CAR = 14
    STATIC = 20
    ROAD_LINE = 24


class VehicleControl(NamedTuple):
    throttle: float = 0.0
    steer: float = 0.0
    brake: float = 0.0
    hand_brake: bool = False
    reverse: bool = False
    manual_gear_shift: bool = False
    gear: int = 0


class Settings(NamedTuple):
    synchronous: bool = False
    no_rendering: bool = False
    fixed_delta: Wire = (False,)  # an optional: [False] or [True, seconds]
    substepping: bool = True
    max_substep_delta: float = 0.01
    max_substeps: int = 10
    max_culling_distance: float = 0.0
    deterministic_ragdolls: bool = False
    tile_stream_distance: float = 3000.0
    actor_active_distance: float = 2000.0
    spectator_as_ego: bool = True


def read_vector(vector: Wire) -> Vector:
    x, y, z = vector
    if not math.hypot(x, y, z) < VECTOR_LIMIT:  # NaN fails too
        raise CallError(f"{vector} is not a valid vector: it is too long, or not finite")
    return x, y, z


def read_pose(transform: Wire) -> Pose:
    location, rotation = transform
    return Pose(*read_vector(location), *read_vector(rotation))


def write_pose(pose: Pose) -> Wire:
    return pose[:3], pose[3:]


def write_box(box: Box) -> Wire:
    return box.centre[:3], box.extent, box.centre[3:]


def token(stream: int, port: int) -> bytes:
    return _TOKEN.pack(stream, port, 1)


def message(kind: int, frame: int, seconds: float, pose: Pose, *payload: bytes | memoryview) -> bytes:
    length = _MESSAGE_HEADER.size - 4 + sum(map(len, payload))
    return b"".join((_MESSAGE_HEADER.pack(length, kind, frame, seconds, *pose), *payload))
