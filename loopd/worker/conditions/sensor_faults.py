"""Applies a condition's faults to the sensor readings.

Each fault depends only on the route, the seed, the sensor and the tick. So every agent gets the same faults, however it
names its sensors and however often it is called. The agent's random number generators are not used.
"""

from __future__ import annotations

import math
import random
from typing import Any

import numpy as np

from loopd.contract.conditions import CAMERAS, GNSS, SPEEDOMETER, ConditionSpec

SHORTEST_BURST, LONGEST_BURST = 2, 5  # ticks
METRES_IN_A_DEGREE = math.radians(6378137.0)


def _place(sensor: dict[str, Any]) -> tuple[float, ...]:
    """Return a sort key that puts the most forward-facing sensor first, and the left one of a pair before the right."""
    yaw = math.remainder(float(sensor.get("yaw", 0)), 360)
    return abs(yaw), yaw, abs(float(sensor.get("y", 0))), float(sensor.get("y", 0))


class SensorFaults:
    def __init__(self, condition: ConditionSpec, sensors: list[dict[str, Any]], seed: str) -> None:
        self._condition = condition
        self._faults = {CAMERAS: self._picture, GNSS: self._position, SPEEDOMETER: self._speed}
        self._kinds: dict[str, str] = {}
        self._seeds: dict[str, str] = {}
        for kind in condition.faulty_sensors():
            of_kind = [sensor for sensor in sensors if sensor["type"].startswith(kind)]
            for sensor in of_kind:
                alike = sorted((other for other in of_kind if other["type"] == sensor["type"]), key=_place)
                self._kinds[sensor["id"]] = kind
                self._seeds[sensor["id"]] = f"{seed} {sensor['type']} {alike.index(sensor)}"
        self._first_frame: int | None = None
        self._picture_tick: int | None = None
        self._taken: dict[str, Any] = {}
        """With `camera_every`: each camera's latest image."""
        self._given: dict[str, Any] = {}
        """With `drop`: the image that the agent got last from each camera."""

    def see(self, frame: int, readings: dict[str, Any]) -> None:
        """Call this on every tick, whether or not the agent is called."""
        self._first_frame = frame if self._first_frame is None else self._first_frame
        tick, every = frame - self._first_frame, self._condition.camera_every
        if self._picture_tick != tick - tick % every:
            self._picture_tick = tick - tick % every
            cameras = (name for name in readings if every > 1 and self._kinds.get(name) == CAMERAS)
            self._taken = {name: readings[name].copy() for name in cameras}

    def apply(self, frame: int, readings: dict[str, Any]) -> dict[str, Any]:
        """Return the readings with the faults applied. The originals are not changed."""
        tick = frame - (self._first_frame or 0)
        return {
            name: self._faults[self._kinds[name]](name, tick, data) if name in self._kinds else data
            for name, data in readings.items()
        }

    def _draws(self, name: str, fault: str, tick: int) -> random.Random:
        return random.Random(f"{self._seeds[name]} {fault} {tick}")

    def _picture(self, name: str, tick: int, rendered: Any) -> Any:
        """Always return a copy, because an agent may draw on the image that it gets."""
        if name in self._given and self._is_dropped(name, tick):
            return self._given[name].copy()
        picture = self._taken.get(name, rendered).copy()
        if self._condition.camera_mask:
            draws, sides = self._draws(name, "mask", self._picture_tick or 0), picture.shape[:2]
            height, width = (round(side * self._condition.camera_mask) for side in sides)
            top, left = (int(draws.random() * (room + 1)) for room in (sides[0] - height, sides[1] - width))
            picture[top : top + height, left : left + width, :3] = 0
        if self._condition.camera_drop:
            self._given[name] = picture.copy()
        return picture

    def _is_dropped(self, name: str, tick: int) -> bool:
        for began in range(max(tick - LONGEST_BURST + 1, 0), tick + 1):
            draws = self._draws(name, "drop", began)
            length = SHORTEST_BURST + int(draws.random() * (LONGEST_BURST - SHORTEST_BURST + 1))
            if draws.random() < self._condition.camera_drop and tick < began + length:
                return True
        return False

    def _position(self, name: str, tick: int, fix: Any) -> Any:
        draws = self._draws(name, "noise", tick)
        north, east, up = (draws.gauss(0, self._condition.gnss_noise) for _ in range(3))
        east /= math.cos(math.radians(fix[0]))
        return fix + np.array([north / METRES_IN_A_DEGREE, east / METRES_IN_A_DEGREE, up])

    def _speed(self, name: str, tick: int, reading: dict[str, Any]) -> dict[str, Any]:
        """WorldOnRails calls the speed `spd`."""
        factor = self._draws(name, "noise", tick).gauss(1, self._condition.speed_noise)
        return {key: value * factor if key in ("speed", "spd") else value for key, value in reading.items()}
