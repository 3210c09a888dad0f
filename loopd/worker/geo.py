"""GPS as the benchmarks' plans have it, and how to bring a simulator's GNSS into line with that."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple, Sequence

import numpy as np

EARTH_RADIUS = 6378137.0
AGREEMENT = 0.1  # metres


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


class Correction:
    """The affine map from what a GNSS reads to what the plan says, fitted to three places that are not in line.

    CARLA 0.9.16 both reverses latitude and scales it differently, so a change of sign would not be enough.
    """

    def __init__(self, read: Sequence[Sequence[float]], planned: Sequence[Sequence[float]]) -> None:
        ours, theirs = np.array(read), np.array(planned)
        self._read, self._planned = ours[0], theirs[0]
        self._matrix = np.linalg.solve(ours[1:] - ours[0], theirs[1:] - theirs[0])
        self.reversed = bool(self._matrix[0, 0] < 0)
        self.needed = bool(np.radians(np.abs(ours - theirs)).max() * EARTH_RADIUS > AGREEMENT)

    def apply(self, reading: Any) -> Any:
        """A reading of latitude, longitude and altitude, corrected."""
        return np.append(self._planned + (reading[:2] - self._read) @ self._matrix, reading[2])
