"""Follows timed waypoints, by speedometer and compass alone. Positions are complex numbers, as in `route_follower`."""

from __future__ import annotations

import cmath
import math
from typing import Any, Sequence

import carla
import numpy as np

from loopd.agents.route_follower import FULL_LOCK, REAR_AXLE, WHEELBASE

SPACING = 0.25  # metres between the points of the rear axle's path
LOOK_AHEAD, LOOK_AHEAD_SECONDS = 1.5, 0.3  # metres, plus those that the car covers in this time
PREVIEW = 0.5  # seconds: the pedals aim at where the plan has the car after this time
STANDING = 0.1  # metres: with less to go in that time, the car stands
CRAWL, AT_REST = 0.4, 0.05  # m/s: a plan below CRAWL has a stop, which is done once the car is below AT_REST
FINAL_SPEED, FINAL_METRES = 2.0, 0.4  # Within these of a stop, the car brakes fully until it is at rest.
ENGINE, BRAKES, DRAG = 4.5, 8.0, 0.2  # m/s² at a full pedal, and for each m/s
TRIM_RATE, MOST_TRIM = 3.0, 0.15  # how fast, and how far, the steering makes up for a car that turns less than asked


class Tracker:
    """Call `move` on each tick, `follow` when there is a new plan, and then `control`."""

    def __init__(self) -> None:
        self._axle, self._heading = 0j, 1 + 0j
        self._speed = self._time = self._curvature = self._trim = self._steer = 0.0
        self._plan: _Plan | None = None
        self._is_stopping = False

    def move(self, compass: float, speed: float, timestamp: float) -> None:
        """Dead reckoning. It drifts little in the seconds that a plan lasts, and has none of the GNSS's noise."""
        heading = cmath.rect(1, compass) if math.isfinite(compass) else self._heading
        seconds, mean_speed = timestamp - self._time, (speed + self._speed) / 2
        self._axle += (self._heading + heading) / 2 * mean_speed * seconds
        if mean_speed > 1 and seconds > 0:
            turned = cmath.phase(heading / self._heading) / (mean_speed * seconds)
            self._trim += (self._curvature - turned) * min(TRIM_RATE * seconds, 1)
            self._trim = min(max(self._trim, -MOST_TRIM), MOST_TRIM)
        self._heading, self._speed, self._time = heading, float(speed), timestamp

    def follow(self, waypoints: Sequence[Sequence[float]], seconds: float) -> None:
        """Where the car's centre is to be after `seconds`, after twice that, and so on. With none, the car stops."""
        centre = self._axle - REAR_AXLE * self._heading
        places = [centre + self._heading * complex(ahead, right) for ahead, right in waypoints]
        self._plan = _Plan(self._axle, centre, places, self._time, seconds) if places else None

    def control(self) -> carla.VehicleControl:
        """The car also stops when the plan's time has run out."""
        plan = self._plan
        if plan is None or self._time > plan.times[-1] + 1e-6:
            return carla.VehicleControl(steer=self._steer, brake=1.0)
        done = plan.advance(self._axle)
        aim = (plan.axle_at(done + LOOK_AHEAD + LOOK_AHEAD_SECONDS * abs(self._speed)) - self._axle) / self._heading
        self._curvature = 2 * aim.imag / abs(aim) ** 2  # pure pursuit
        self._steer = min(max(math.atan(WHEELBASE * (self._curvature + self._trim)) / FULL_LOCK, -1), 1)
        to_go, to_stop = plan.metres_at(self._time + PREVIEW) - done, plan.next_stop(self._time) - done
        is_at_a_stop = CRAWL < self._speed < FINAL_SPEED and to_stop < FINAL_METRES
        self._is_stopping = (self._is_stopping or is_at_a_stop) and self._speed > AT_REST
        if self._is_stopping or to_go < STANDING:
            return carla.VehicleControl(steer=self._steer, brake=1.0)
        is_slowing = self._speed > CRAWL and to_stop < to_go
        push = _acceleration(max(to_stop, STANDING) if is_slowing else to_go, self._speed) + DRAG * self._speed
        return carla.VehicleControl(min(max(push / ENGINE, 0), 1), self._steer, min(max(-push / BRAKES, 0), 1))


def _acceleration(metres: float, speed: float) -> float:
    """The acceleration that covers this distance in `PREVIEW` seconds, or stops at its end."""
    if metres < speed * PREVIEW / 2:
        return -(speed**2) / (2 * metres)
    return 2 * (metres - speed * PREVIEW) / PREVIEW**2


class _Plan:
    """Distances are along the path of the car's centre."""

    def __init__(self, axle: complex, centre: complex, places: list[complex], now: float, seconds: float) -> None:
        self.times = now + seconds * np.arange(len(places) + 1)
        corners, self._metres = _forward_only(axle, centre, places)
        self._stops = np.flatnonzero(np.diff(self._metres) < CRAWL * seconds) + 1
        steps = np.arange(0, self._metres[-1] + 2 * SPACING, SPACING)
        lengths = np.cumsum(np.abs(np.diff(corners, prepend=centre)))
        self._axles = []
        for place in np.interp(steps, lengths, corners).tolist():  # The rear axle trails the centre.
            self._facing = (place - axle) / abs(place - axle)
            axle = place + REAR_AXLE * self._facing
            self._axles.append(axle)
        self._index = 0

    def advance(self, axle: complex) -> float:
        """How far along the plan the car is."""
        last = len(self._axles) - 1
        while self._index < last and abs(self._axles[self._index + 1] - axle) < abs(self._axles[self._index] - axle):
            self._index += 1
        here = self._index * SPACING
        along = self.axle_at(here + SPACING) - self._axles[self._index]
        return here + float(((axle - self._axles[self._index]) * along.conjugate()).real) / SPACING

    def axle_at(self, metres: float) -> complex:
        """Past its end, the path goes straight on."""
        index = min(max(round(metres / SPACING), 0), len(self._axles) - 1)
        return complex(self._axles[index] + (metres - index * SPACING) * self._facing * (index == len(self._axles) - 1))

    def next_stop(self, time: float) -> float:
        """How far along the plan the next stop is. Looking ahead alone would smooth a short stop away."""
        return next((self._metres[index] for index in self._stops if self.times[index] > time), math.inf)

    def metres_at(self, time: float) -> float:
        """Past its end, the plan keeps its last speed."""
        last_speed = (self._metres[-1] - self._metres[-2]) / (self.times[-1] - self.times[-2])
        return float(np.interp(time, self.times, self._metres) + last_speed * max(time - self.times[-1], 0))


def _forward_only(axle: complex, centre: complex, places: list[complex]) -> tuple[Any, list[float]]:
    """The path's corners, and how far along it each waypoint is. A model's waypoints jitter while the car stands."""
    corners, metres, direction, length = [centre], [0.0], centre - axle, 0.0
    for place in places:
        step = place - corners[-1]
        ahead = (step / direction).real * abs(direction)
        if ahead > 0 and abs(step) > STANDING:
            corners.append(place)
            direction, length, ahead = step, length + abs(step), 0
        metres.append(max(length + ahead, metres[-1]))
    return np.array([*corners, corners[-1] + direction / abs(direction)]), metres
