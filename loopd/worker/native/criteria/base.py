"""What a criterion is given, and what it gives back."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import carla

from loopd.contract.causes import Cause
from loopd.worker.native.planner import DensePlan


class HeroFrame(NamedTuple):
    """The state of the ego vehicle in one frame."""

    frame: int
    game: float
    location: carla.Location
    yaw: float
    forward: carla.Vector3D
    velocity: carla.Vector3D
    speed: float
    speed_limit: float
    """In metres per second."""
    lane: carla.Waypoint
    """The nearest point on the centre of a driving lane."""
    traffic_speed: float | None
    """The mean speed of the background vehicles, if there are any."""


class Criterion:
    def __init__(self, limits: dict[str, Any]) -> None:
        self.limits = limits
        self.infractions: dict[str, list[str]] = defaultdict(list)
        self.ending: Cause | None = None

    def update(self, now: HeroFrame) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Record any infraction that can be decided only at the end of the route."""


class PlanProgress:
    """The furthest point of the plan that the ego vehicle has passed. Each criterion has its own window."""

    def __init__(self, plan: DensePlan, window: int) -> None:
        self._plan, self._window = plan, window
        self.index = 0

    def advance(self, location: carla.Location) -> None:
        self.index = max(self._plan.passed(location, self.index, self._window), default=self.index)

    @property
    def metres(self) -> float:
        return self._plan.metres[self.index]


def place(location: carla.Location) -> str:
    return f"(x={round(location.x, 3)}, y={round(location.y, 3)}, z={round(location.z, 3)})"
