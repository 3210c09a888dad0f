"""A route's weather, which can change along it."""

from __future__ import annotations

import carla
import numpy as np

from loopd.contract import jobs
from loopd.worker import report
from loopd.worker.world import has_weather


class WeatherChanges:
    def __init__(self, world: carla.World, keypoints: list[jobs.WeatherSpec], lacks: list[str]) -> None:
        self._world = world
        self.supported = has_weather(world, lacks)
        defaults = carla.WeatherParameters()
        named = {name for keypoint in keypoints for name in keypoint.fields}
        known = {name for name in named if hasattr(defaults, name)}
        ignored = sorted((named - known).union(*(keypoint.ignored for keypoint in keypoints)))
        if ignored:
            report.note("weather", f"These weather attributes have no effect: {', '.join(ignored)}", "warning")
        self._percentages = [keypoint.percentage for keypoint in keypoints]
        self._values = {name: [one.fields.get(name, getattr(defaults, name)) for one in keypoints] for name in known}
        self._changes = any(len(set(values)) > 1 for values in self._values.values())
        self._set_for: float | None = None

    def follow(self, completion: float) -> None:
        """Set the weather for this percentage of the route, unless it is set already."""
        if self.supported and (self._set_for is None or (self._changes and completion != self._set_for)):
            self._set_for = completion
            weather = carla.WeatherParameters()
            for name, values in self._values.items():
                setattr(weather, name, float(np.interp(completion, self._percentages, values)))
            self._world.set_weather(weather)
