"""The agent of a route's trial. It does not drive: it puts the ego vehicle a little further along on each tick."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import carla

from loopd.worker.evaluator.trial_agent import OVER, TrialAgent

TRIGGERED = "triggered"
"""The agent creates this file in the attempt's folder when the scenario begins."""
ROUTES: list[Any] = []
"""The evaluator's `RouteScenario`, once there is one."""
STEP = 2  # metres for each tick. A trigger point reaches 2 m in each direction.


def get_entry_point() -> str:
    return "SlidingAgent"


class SlidingAgent(TrialAgent):
    def setup(self, config: str) -> None:
        import py_trees

        from loopd.worker.routes.sliding_agent import ROUTES  # An agent's file is imported under another name.

        self._mark, self._board = Path(config.partition("+")[0], TRIGGERED), py_trees.blackboard.Blackboard()
        self._hero, self._ahead = ROUTES[0].ego_vehicles[0], [pose for pose, _ in ROUTES[0].route]

    def run_step(self, input_data: dict[str, Any], timestamp: float) -> carla.VehicleControl:
        if self._board.get("ScenarioRouteNumber0"):
            self._mark.touch()
        if not self._ahead:
            raise RuntimeError(OVER)
        here = self._ahead[0]
        self._hero.set_transform(here)
        while self._ahead and self._ahead[0].location.distance(here.location) < STEP - 0.5:
            self._ahead.pop(0)
        return carla.VehicleControl()
