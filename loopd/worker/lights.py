"""A town's traffic lights, and the stop lines that they guard."""

from __future__ import annotations

import math
from typing import Iterator

import carla
import numpy as np

_LONGEST_APPROACH = 200  # half-metre steps from a trigger volume to its junction


class Light:
    def __init__(self, actor: carla.TrafficLight, town: carla.Map) -> None:
        self.actor = actor
        self.centre = trigger_centre(actor)
        self._town = town
        self._lines: list[carla.Waypoint] | None = None

    @property
    def stop_lines(self) -> list[carla.Waypoint]:
        """For each lane under the trigger volume, its last waypoint before the junction."""
        if self._lines is None:
            self._lines = [_before_junction(waypoint) for waypoint in self._lanes()]
        return self._lines

    def _lanes(self) -> Iterator[carla.Waypoint]:
        yaw = math.radians(self.actor.get_transform().rotation.yaw)
        reach = 0.9 * self.actor.trigger_volume.extent.x  # stay clear of the neighbouring lanes
        last = None
        for offset in np.arange(-reach, reach, 1.0):
            across = carla.Location(offset * math.cos(yaw), offset * math.sin(yaw), 0)
            waypoint = self._town.get_waypoint(self.centre + across)
            if lane_of(waypoint) != last:
                last = lane_of(waypoint)
                yield waypoint


class Lights:
    def __init__(self, world: carla.World, town: carla.Map) -> None:
        self._lights = [Light(actor, town) for actor in world.get_actors().filter("*traffic_light*")]
        self._centres = np.array([(light.centre.x, light.centre.y, light.centre.z) for light in self._lights])

    def near(self, location: carla.Location, radius: float) -> list[Light]:
        """The lights whose trigger volume has its centre within the radius."""
        if not self._lights:
            return []
        squares = ((self._centres - (location.x, location.y, location.z)) ** 2).sum(axis=1)
        return [self._lights[index] for index in np.flatnonzero(squares <= radius**2)]


def trigger_centre(sign: carla.TrafficSign) -> carla.Location:
    return carla.Location(sign.get_transform().transform(sign.trigger_volume.location))


def lane_of(waypoint: carla.Waypoint) -> tuple[int, int]:
    return waypoint.road_id, waypoint.lane_id


def _before_junction(waypoint: carla.Waypoint) -> carla.Waypoint:
    for _ in range(_LONGEST_APPROACH):
        following = waypoint.next(0.5)
        if waypoint.is_junction or not following or following[0].is_junction:
            break
        waypoint = following[0]
    return waypoint
