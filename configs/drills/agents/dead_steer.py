"""Two seconds into the run's first route, its output freezes at a full brake with the wheel turned."""

import os
from pathlib import Path
from typing import Any

import carla

from loopd.agents.route_follower import RouteFollower

DIED = Path(os.environ["LOOPD_DRILL"], "died")


def get_entry_point() -> str:
    return "DeadSteer"


class DeadSteer(RouteFollower):
    dead = False

    def run_step(self, input_data: dict[str, Any], timestamp: float) -> Any:
        if timestamp > 2 and not DIED.exists():
            DIED.touch()
            self.dead = True
        return carla.VehicleControl(steer=-0.38, brake=1.0) if self.dead else super().run_step(input_data, timestamp)
