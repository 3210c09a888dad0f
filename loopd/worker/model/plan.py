"""The dense plan, in the types that `set_global_plan` expects."""

from __future__ import annotations

import enum
import sys
from typing import Any

import carla

from loopd.worker.model.messages import RouteInfo


class RoadOption(enum.IntEnum):
    """Used if the agent has not imported CARLA's own `RoadOption`."""

    VOID = -1
    LEFT = 1
    RIGHT = 2
    STRAIGHT = 3
    LANEFOLLOW = 4
    CHANGELANELEFT = 5
    CHANGELANERIGHT = 6


def transform(x: float, y: float, z: float, roll: float, pitch: float, yaw: float) -> Any:
    return carla.Transform(carla.Location(x, y, z), carla.Rotation(roll=roll, pitch=pitch, yaw=yaw))


def pose_numbers(pose: carla.Transform) -> tuple[float, float, float, float, float, float]:
    """The inverse of `transform`."""
    location, rotation = pose.location, pose.rotation
    return location.x, location.y, location.z, rotation.roll, rotation.pitch, rotation.yaw


def plans(route: RouteInfo) -> tuple[list[Any], list[Any]]:
    """The plan in GPS and in world coordinates."""
    # In older CARLAs this is a plain Enum, which equals only its own members.
    option = getattr(sys.modules.get("agents.navigation.local_planner"), "RoadOption", RoadOption)
    world = [(transform(*point[:6]), option(point[6])) for point in route.plan]
    gps = [({"lat": lat, "lon": lon, "z": z}, turn) for (lat, lon, z), (_, turn) in zip(route.gps_plan, world)]
    return gps, world
