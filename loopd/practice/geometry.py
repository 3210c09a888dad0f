"""Poses and upright boxes in CARLA's frame: x forward, y right, z up; metres and degrees."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = tuple[float, float, float]
Array = NDArray[np.floating]

ZERO: Vector = (0.0, 0.0, 0.0)


def turned(x: float, y: float, yaw: float) -> tuple[float, float]:
    cos, sin = math.cos(math.radians(yaw)), math.sin(math.radians(yaw))
    return x * cos - y * sin, x * sin + y * cos


def angle_between(yaw: float, other: float) -> float:
    return abs(math.remainder(yaw - other, 360))


class Pose(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0
    roll: float = 0.0

    @property
    def location(self) -> Vector:
        return self.x, self.y, self.z

    def carry(self, local: "Pose") -> "Pose":
        """The world pose of something mounted at `local` on this pose, which is assumed to be level."""
        x, y = turned(local.x, local.y, self.yaw)
        yaw = math.remainder(self.yaw + local.yaw, 360)
        return Pose(self.x + x, self.y + y, self.z + local.z, local.pitch, yaw, local.roll)

    def axes(self) -> Array:
        """The forward, right and up vectors, as rows."""
        (cp, sp), (cy, sy), (cr, sr) = ((math.cos(a), math.sin(a)) for a in map(math.radians, self[3:]))
        return np.array(
            [
                [cp * cy, cp * sy, sp],
                [cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, -cp * sr],
                [-cy * sp * cr - sy * sr, -sy * sp * cr + cy * sr, cp * cr],
            ]
        )


class Box(NamedTuple):
    centre: Pose
    extent: Vector  # half of each side

    def at(self, pose: Pose) -> "Box":
        """This box, which is given in an actor's frame, with that actor at `pose`."""
        return Box(pose.carry(self.centre), self.extent)

    def reach(self, yaw: float) -> float:
        """How far the footprint extends from its centre in that direction."""
        along, across = turned(1, 0, yaw - self.centre.yaw)
        return abs(along) * self.extent[0] + abs(across) * self.extent[1]

    def overlap(self, other: "Box") -> float:
        """How deep two boxes are in each other; zero if they are apart (the separating axis test)."""
        here, there = self.centre, other.centre
        if abs(here.z - there.z) >= self.extent[2] + other.extent[2]:
            return 0.0
        depth = math.inf
        for yaw in (here.yaw + 90, here.yaw, there.yaw + 90, there.yaw):
            apart, _ = turned(there.x - here.x, there.y - here.y, -yaw)
            depth = min(depth, self.reach(yaw) + other.reach(yaw) - abs(apart))
            if depth <= 0:
                return 0.0
        return depth


def standing(extent: Vector) -> Box:
    """A box that stands on its actor's origin."""
    return Box(Pose(z=extent[2]), extent)


def near_pairs(these: Sequence[Pose], those: Sequence[Pose], reach: float) -> list[list[int]]:
    """The index pairs (i, j) for which `these[i]` and `those[j]` are within `reach` of one another."""
    here, there = (np.array([complex(pose.x, pose.y) for pose in poses]) for poses in (these, those))
    pairs: list[list[int]] = np.argwhere(abs(here[:, None] - there) < reach).tolist()
    return pairs
