"""A condition, in the form that is sent to a route process."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Collection

CAMERAS, GNSS, SPEEDOMETER = "sensor.camera.", "sensor.other.gnss", "sensor.speedometer"
"""The prefixes of the sensor types that a condition can make faulty."""
DELAYS = "delays.txt"
"""In an attempt's folder: each measured delay in seconds, one on each line."""


def whole_ticks(seconds: float, step: float) -> int:
    """Rounded down, as in the published studies. The small margin makes 0.15 ÷ 0.05 give 3."""
    return math.floor(seconds / step + 1e-4)


@dataclass(frozen=True)
class ConditionSpec:
    delays: list[float] = field(default_factory=list)
    """In seconds, for each answer in turn. After the last, the list starts again."""
    is_measured: bool = False
    holds: bool = False
    camera_every: int = 1
    camera_drop: float = 0
    camera_mask: float = 0
    gnss_noise: float = 0
    speed_noise: float = 0
    linear_steering: bool = False
    weather_preset: str | None = None
    weather: dict[str, float] = field(default_factory=dict)

    @property
    def has_latency(self) -> bool:
        return self.is_measured or any(self.delays)

    @property
    def sets_weather(self) -> list[str]:
        """The names that the condition needs from `carla.WeatherParameters`."""
        return [self.weather_preset] if self.weather_preset else list(self.weather)

    @property
    def may_skip_pictures(self) -> bool:
        return (self.holds and self.has_latency) or self.camera_every > 1

    def hold_ticks(self, step: float) -> int:
        """The number of ticks between two calls of the agent, if that is constant. Otherwise 1."""
        return max(whole_ticks(self.delays[0], step), 1) if self.holds and len(self.delays) == 1 else 1

    def picture_period(self, step: float) -> int:
        """The number of ticks between the images that the agent gets, counted from the first tick."""
        held = self.hold_ticks(step)
        return held if held % self.camera_every == 0 else self.camera_every

    def faulty_sensors(self) -> dict[str, str]:
        """The type of each sensor that the condition changes, and the key that changes it."""
        changes = [
            (CAMERAS, "camera_every", self.camera_every > 1),
            (CAMERAS, "camera", self.camera_drop or self.camera_mask),
            (GNSS, "gnss", self.gnss_noise),
            (SPEEDOMETER, "speed", self.speed_noise),
        ]
        return {kind: key for kind, key, is_set in changes if is_set}

    def missing_sensor(self, types: Collection[str]) -> str | None:
        """Why the condition would have no effect on an agent with sensors of these types, or None."""
        for kind, key in self.faulty_sensors().items():
            if not any(each.startswith(kind) for each in types):
                has = ", ".join(sorted(set(types))) or "no sensors"
                return f"its condition sets {key}, but the agent has no {kind.rstrip('.')}. It has {has}"
        return None
