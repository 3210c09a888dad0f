"""The agent for the trial route of `loopd doctor`.

It brakes for a few ticks, and then raises an exception to end it.
"""

from __future__ import annotations

from typing import Any

import carla

from loopd.contract.results import TRIAL_TICKS

OVER = "the trial is over"


def get_entry_point() -> str:
    return "TrialAgent"


class TrialAgent:
    def setup(self, config: str) -> None:
        self._ticks = 0

    def set_global_plan(self, gps_plan: Any, world_plan: Any) -> None:
        pass

    def sensors(self) -> list[dict[str, Any]]:
        return [{"type": "sensor.other.gnss", "id": "gps", "x": 0, "y": 0, "z": 0}]

    def run_step(self, input_data: dict[str, Any], timestamp: float) -> carla.VehicleControl:
        self._ticks += 1
        if self._ticks > TRIAL_TICKS:
            raise RuntimeError(OVER)
        return carla.VehicleControl(brake=1.0)

    def destroy(self) -> None:
        pass
