"""Arithmetic on carla's vectors and locations, which have no methods for it before CARLA 0.9.13."""

from __future__ import annotations

import math

import carla


def dot(one: carla.Vector3D, other: carla.Vector3D) -> float:
    return float(one.x * other.x + one.y * other.y + one.z * other.z)


def length(vector: carla.Vector3D) -> float:
    return math.sqrt(dot(vector, vector))


def rightward(heading: carla.Vector3D, offset: carla.Vector3D) -> float:
    """How far the offset points to the right of a heading of length 1. It is the z of their cross product."""
    return float(heading.x * offset.y - heading.y * offset.x)


def flat_distance(one: carla.Location, other: carla.Location) -> float:
    """The horizontal distance, which ignores any difference in height."""
    return math.hypot(one.x - other.x, one.y - other.y)
