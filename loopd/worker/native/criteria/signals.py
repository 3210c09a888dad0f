"""The criteria of red lights and stop signs."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import carla

from loopd.worker.lights import Lights, lane_of, trigger_centre
from loopd.worker.native.criteria.base import Criterion, HeroFrame, place
from loopd.worker.vectors import dot, rightward


class RedLights(Criterion):
    """Records an infraction when the rear of the ego vehicle crosses the stop line of a red traffic light."""

    def __init__(self, limits: dict[str, Any], lights: Lights, town: carla.Map, half_length: float) -> None:
        super().__init__(limits)
        self._lights, self._town = lights, town
        self._tail = 0.8 * half_length, half_length + 1  # metres behind the centre
        self._last_run = None

    def update(self, now: HeroFrame) -> None:
        for light in self._lights.near(now.location, self.limits["metres"]):
            actor = light.actor
            red = actor.state == carla.TrafficLightState.Red
            if red and actor.id != self._last_run and any(self._crosses(now, line) for line in light.stop_lines):
                self._last_run = actor.id
                message = f"Agent ran a red light {actor.id} at {place(actor.get_location())}"
                self.infractions["red_light"].append(message)

    def _crosses(self, now: HeroFrame, line: carla.Waypoint) -> bool:
        heading, along = _direction(now.yaw), _direction(line.transform.rotation.yaw)
        if dot(heading, along) <= 0:
            return False
        offset = now.location - line.transform.location
        behind = dot(offset, along) / dot(heading, along)  # where the ego vehicle's axis meets the line
        aside = abs(rightward(along, offset - heading * behind))
        if not self._tail[0] <= behind <= self._tail[1] or aside > self.limits["lane_widths"] * line.lane_width:
            return False
        tail = now.location - carla.Location(heading * self._tail[1])
        return lane_of(self._town.get_waypoint(tail)) == lane_of(line)


def _direction(yaw: float) -> carla.Vector3D:
    return carla.Vector3D(math.cos(math.radians(yaw)), math.sin(math.radians(yaw)), 0)


class _Sign(NamedTuple):
    id: int
    location: carla.Location
    centre: carla.Location
    extent: carla.Vector3D


class StopSigns(Criterion):
    """Records an infraction when the ego vehicle leaves the area of a stop sign without having stopped."""

    def __init__(self, limits: dict[str, Any], world: carla.World) -> None:
        super().__init__(limits)
        self._signs = [
            _Sign(actor.id, actor.get_location(), trigger_centre(actor), actor.trigger_volume.extent)
            for actor in world.get_actors().filter("*traffic.stop*")
        ]
        self._sign: _Sign | None = None
        self._stopped = self._entered = False
        self._last_run: int | None = None

    def update(self, now: HeroFrame) -> None:
        sign = self._sign
        if sign is None:
            if self._goes_with_the_lane(now):
                self._sign = next((sign for sign in self._signs if self._applies(sign, now)), None)
            self._stopped, self._entered = False, not self.limits["must_enter"]
            return
        self._stopped |= now.speed < self.limits["speed"]
        self._entered |= self._inside(now.location, sign.location, sign.extent)
        if not self._applies(sign, now):
            self._sign = None
            if self._entered and not self._stopped and (sign.id != self._last_run or self.limits["counts_again"]):
                self._last_run = sign.id
                message = f"Agent ran a stop with id={sign.id} at {place(sign.location)}"
                self.infractions["stop_infraction"].append(message)

    def _goes_with_the_lane(self, now: HeroFrame) -> bool:
        reversing = dot(now.velocity, now.forward) < self.limits.get("reversing", -math.inf)
        return not reversing and dot(now.forward, now.lane.transform.get_forward_vector()) >= self.limits["facing"]

    def _applies(self, sign: _Sign, now: HeroFrame) -> bool:
        waypoint = now.lane
        if sign.centre.distance(waypoint.transform.location) > self.limits["metres"]:
            return False
        for _ in range(self.limits["steps"] + 1):
            if self._inside(waypoint.transform.location, sign.centre, sign.extent):
                return True
            following = waypoint.next(self.limits["step"])
            if not following:
                break
            waypoint = following[0]
        return False

    def _inside(self, point: carla.Location, centre: carla.Location, extent: carla.Vector3D) -> bool:
        """The benchmarks take the box to lie along the world's axes, however the sign is turned."""
        scale = self.limits["box_scale"]
        return bool(abs(point.x - centre.x) < scale * extent.x and abs(point.y - centre.y) < scale * extent.y)
