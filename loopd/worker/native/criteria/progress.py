"""The criteria of progress: how far the ego vehicle gets, how close it stays to the route, and how fast it drives."""

from __future__ import annotations

import math
from typing import Any

from loopd.contract.causes import Cause
from loopd.worker.native.criteria.base import Criterion, HeroFrame, PlanProgress, place
from loopd.worker.native.planner import DensePlan
from loopd.worker.vectors import flat_distance

_DEFAULT_SPEED_LIMIT = 30 / 3.6  # CARLA's limit until a vehicle has passed a sign


class Completion(Criterion):
    def __init__(self, limits: dict[str, Any], plan: DensePlan) -> None:
        super().__init__(limits)
        self._plan, self._progress = plan, PlanProgress(plan, window=2)
        self.percentage = 0.0

    def update(self, now: HeroFrame) -> None:
        self._progress.advance(now.location)
        self.percentage = 100 * self._progress.metres / self._plan.length
        if "decimals" in self.limits:
            self.percentage = round(self.percentage, self.limits["decimals"])
        near = now.location.distance(self._plan.locations[-1]) < self.limits["metres"]
        if near and self.percentage > self.limits["percentage"]:
            self.percentage, self.ending = 100.0, Cause.COMPLETED


class Deviation(Criterion):
    WINDOW = 5

    def __init__(self, limits: dict[str, Any], plan: DensePlan) -> None:
        super().__init__(limits)
        self._plan, self._index, self._astray = plan, 0, 0.0

    def update(self, now: HeroFrame) -> None:
        plan = self._plan
        window = range(self._index, min(self._index + self.WINDOW + 1, len(plan.points)))
        # When two points coincide, take the later one. Otherwise the window would never advance.
        nearest = min(reversed(window), key=lambda index: flat_distance(now.location, plan.locations[index]))
        off = flat_distance(now.location, plan.locations[nearest])
        if off >= self.limits["astray_metres"]:
            self._astray += plan.metres[nearest] - plan.metres[self._index]
        self._index = nearest
        if off >= self.limits["metres"] or 100 * self._astray / plan.length > self.limits["astray_percentage"]:
            self.infractions["route_dev"].append(f"Agent deviated from the route at {place(now.location)}")
            self.ending = Cause.DEVIATED


class Blocked(Criterion):
    _last_moved: float | None = None

    def update(self, now: HeroFrame) -> None:
        if self._last_moved is None or now.speed >= self.limits["speed"]:
            self._last_moved = now.game
        elif now.game - self._last_moved > self.limits["seconds"]:
            self.infractions["vehicle_blocked"].append(f"Agent got blocked at {place(now.location)}")
            self.ending = Cause.BLOCKED


class Timeout(Criterion):
    """A limit on game time, which can grow with the route's length, or with each metre that the ego vehicle covers."""

    def __init__(self, limits: dict[str, Any], plan: DensePlan) -> None:
        super().__init__(limits)
        self._progress = PlanProgress(plan, window=3)
        self._budget: float = math.floor(limits["seconds"] + limits.get("seconds_per_metre", 0) * plan.length)
        self._began: float | None = None

    def update(self, now: HeroFrame) -> None:
        if self._began is None:
            self._began = now.game
        if "share_of_speed_limit" in self.limits:
            before = self._progress.metres
            self._progress.advance(now.location)
            slowest = self.limits["share_of_speed_limit"] * (now.speed_limit or _DEFAULT_SPEED_LIMIT)
            self._budget += (self._progress.metres - before) / slowest
        if now.game - self._began > self._budget:
            self.infractions["route_timeout"].append("Route timeout.")
            self.ending = Cause.TIMED_OUT


class MinimumSpeed(Criterion):
    """Compares the ego vehicle's mean speed with the traffic's, over each part of the route."""

    LAST_PART_FROM = 0.95

    def __init__(self, limits: dict[str, Any], plan: DensePlan) -> None:
        super().__init__(limits)
        self._length, self._progress = plan.length, PlanProgress(plan, window=2)
        self._part_began = self._hero = self._traffic = 0.0

    def update(self, now: HeroFrame) -> None:
        self._progress.advance(now.location)
        if self._progress.metres - self._part_began > self._length / self.limits["parts"]:
            self._close_part()
        if now.traffic_speed is not None:
            self._hero += now.speed
            self._traffic += now.traffic_speed

    def finish(self) -> None:
        if self._progress.metres / self._length > self.LAST_PART_FROM:
            self._close_part()

    def _close_part(self) -> None:
        percentage = round(100 * self._hero / self._traffic, 2) if self._traffic else 100
        if percentage < 100 or self.limits["record_every_part"]:
            message = f"Average speed is {percentage}% of the surrounding traffic's one"
            self.infractions["min_speed_infractions"].append(message)
        self._part_began, self._hero, self._traffic = self._progress.metres, 0.0, 0.0
