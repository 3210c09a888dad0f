"""The criteria of conduct on the road: what the ego vehicle hits, and where it drives."""

from __future__ import annotations

from collections import deque
from typing import Any

import carla

from loopd.worker.infractions import LANES, lanes_message
from loopd.worker.lights import lane_of
from loopd.worker.native.criteria.base import Criterion, HeroFrame, place
from loopd.worker.native.planner import DensePlan


class Collisions(Criterion):
    """Judges each contact by the frame before it, so that the score does not depend on when its event arrives."""

    def __init__(self, limits: dict[str, Any], contacts: deque[carla.CollisionEvent]) -> None:
        super().__init__(limits)
        self._contacts = contacts
        self._recent: deque[HeroFrame] = deque(maxlen=100)
        self._places: list[carla.Location] = []
        self._last_hit, self._last_hit_at = 0, 0.0

    def update(self, now: HeroFrame) -> None:
        self._recent.append(now)
        self.finish()
        self._places = [old for old in self._places if old.distance(now.location) <= self.limits["forget_metres"]]

    def finish(self) -> None:
        while self._contacts:
            contact = self._contacts.popleft()
            before = next((moment for moment in reversed(self._recent) if moment.frame < contact.frame), None)
            if before is not None:  # else it happened in the warm-up
                self._judge(contact.other_actor, before)

    def _judge(self, other: carla.Actor, then: HeroFrame) -> None:
        limits = self.limits
        again = (
            other.id and other.id == self._last_hit and then.game - self._last_hit_at <= limits["same_actor_seconds"]
        )
        same_place = any(old.distance(then.location) <= limits["same_place_metres"] for old in self._places)
        if again or same_place or then.speed < limits["speed"]:
            return
        self._places.append(then.location)
        self._last_hit, self._last_hit_at = other.id or self._last_hit, then.game  # all scenery shares the id 0
        kind = _kind_of_collision(other.type_id)
        if kind:
            self.infractions[kind].append(
                f"Agent collided against object with type={other.type_id} and id={other.id} at {place(then.location)}"
            )


def _kind_of_collision(type_id: str) -> str | None:
    if ("static" in type_id or "traffic" in type_id) and "sidewalk" not in type_id:
        return "collisions_layout"
    if "vehicle" in type_id:
        return "collisions_vehicle"
    return "collisions_pedestrian" if "walker" in type_id else None


class OutsideLanes(Criterion):
    """The share of the route that was passed off the road, or against the traffic."""

    WINDOW = 3

    def __init__(self, limits: dict[str, Any], plan: DensePlan, town: carla.Map) -> None:
        super().__init__(limits)
        self._plan, self._town = plan, town
        self._index = 0
        self._lane: carla.Waypoint | None = None
        self._wrong_way = False
        self._passed = self._outside = 0.0

    def update(self, now: HeroFrame) -> None:
        self._wrong_way = self._is_wrong_way(now, self._lane or now.lane)
        self._lane = now.lane
        for index in self._plan.passed(now.location, self._index, self.WINDOW):
            metres = self._plan.locations[self._index].distance(self._plan.locations[index])
            self._index = index
            self._passed += metres
            if self._wrong_way or self._is_off_road(now):
                self._outside += metres
        if self._outside:
            self.infractions[LANES] = [lanes_message(self._outside, self._passed)]

    def _is_off_road(self, now: HeroFrame) -> bool:
        parking = self._town.get_waypoint(now.location, lane_type=carla.LaneType.Parking)
        lane = min(filter(None, (parking, now.lane)), key=lambda lane: now.location.distance(lane.transform.location))
        return bool(now.location.distance(lane.transform.location) > lane.lane_width / 2 + self.limits["margin"])

    def _is_wrong_way(self, now: HeroFrame, before: carla.Waypoint) -> bool:
        if now.lane.is_junction:
            return False
        if lane_of(now.lane) == lane_of(before):
            return self._wrong_way
        lane_yaw = now.lane.transform.rotation.yaw
        if before.is_junction:
            return bool(_angle(lane_yaw, now.yaw) >= self.limits["wrong_way_degrees"])
        if _angle(lane_yaw, before.transform.rotation.yaw) > self.limits["opposite_lane_degrees"]:
            return not self._wrong_way
        return self._wrong_way and not self.limits["parallel_lane_clears"]


def _angle(one: float, other: float) -> float:
    return abs((one - other + 180) % 360 - 180)
