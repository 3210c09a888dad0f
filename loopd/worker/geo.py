"""Computes GPS positions as the benchmarks' plans do, and corrects a simulator's GNSS readings to match them."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple, Sequence

import numpy as np

EARTH_RADIUS = 6378137.0
AGREEMENT = 0.1  # metres
MARGIN = 100  # metres round a route
_SPREAD = ((0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0), (0, 0.5))


class Origin(NamedTuple):
    latitude: float
    longitude: float

    @classmethod
    def of(cls, opendrive: str) -> Origin:
        reference = re.search(r"<geoReference>.*?</geoReference>", opendrive, re.DOTALL)
        stated = dict(re.findall(r"\+(lat|lon)_0=([-+.\deE]+)", reference.group() if reference else ""))
        return cls(float(stated.get("lat", 42)), float(stated.get("lon", 2)))

    def gps(self, x: float, y: float) -> tuple[float, float]:
        """Latitude and longitude of a place, in the evaluators' Mercator projection."""
        scale = EARTH_RADIUS * math.cos(math.radians(self.latitude))
        northing = math.log(math.tan(math.radians(45 + self.latitude / 2))) - y / scale
        return math.degrees(2 * math.atan(math.exp(northing))) - 90, self.longitude + math.degrees(x / scale)


def reference_places(route: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """Six places around a route, to fit a `Correction` to. They are whole metres, which float32 holds exactly."""
    points = np.array([point[:2] for point in route])
    corner, size = points.min(axis=0) - MARGIN, np.ptp(points, axis=0) + 2 * MARGIN
    return [(int(x), int(y)) for x, y in corner + size * np.array(_SPREAD)]


class Correction:
    """Maps GNSS readings to the plan's coordinates. The fit is affine with three places, and quadratic with six.

    CARLA 0.9.16 reverses latitude and uses another projection. Only flipping the sign would leave metres of error, and
    so would an affine fit on a route of several kilometres.
    """

    def __init__(self, read: Sequence[Sequence[float]], planned: Sequence[Sequence[float]]) -> None:
        ours, theirs = np.array(read), np.array(planned)
        self._first, self._count = ours[0], len(ours)
        self._weights = np.linalg.solve([self._terms(fix) for fix in ours], theirs)
        self.reversed = bool(self._weights[1, 0] < 0)
        self.needed = bool(np.radians(np.abs(ours - theirs)).max() * EARTH_RADIUS > AGREEMENT)

    def apply(self, reading: Any) -> Any:
        """A reading of latitude, longitude and altitude, corrected."""
        return np.append(self._terms(reading) @ self._weights, reading[2])

    def _terms(self, fix: Any) -> list[float]:
        north, east = fix[:2] - self._first
        return [1, north, east, north * east, north**2, east**2][: self._count]
