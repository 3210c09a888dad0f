"""Three seconds into the run's first route, it hands the hero to the Traffic Manager, and says nothing."""

import os
import time
from pathlib import Path
from typing import Any

import carla

from loopd.agents.route_follower import RouteFollower

FELL_BACK = Path(os.environ["LOOPD_DRILL"], "fell-back")
INFERENCE_SECONDS = 0.05


def get_entry_point() -> str:
    return "FallsBack"


class FallsBack(RouteFollower):
    def __init__(self, host: str, port: int, debug: int) -> None:
        super().__init__()
        self._client, self._port = carla.Client(host, port), port
        self._client.set_timeout(60)
        self._world = self._client.get_world()  # now, as a new client sees no actor until the next tick
        self._first_route = not FELL_BACK.exists()

    def run_step(self, input_data: dict[str, Any], timestamp: float) -> Any:
        if self._first_route:
            time.sleep(INFERENCE_SECONDS)  # slow enough to watch
            if timestamp > 3 and not FELL_BACK.exists():
                FELL_BACK.touch()
                self._fall_back()
        return super().run_step(input_data, timestamp)

    def _fall_back(self) -> None:
        vehicles = self._world.get_actors().filter("vehicle.*")
        hero = next(vehicle for vehicle in vehicles if vehicle.attributes["role_name"] == "hero")
        hero.set_autopilot(True, self._port + 3)  # the slot's manager, which drives the traffic
        # The last control before a tick wins, so a fallback also stops the model's from being sent.
        carla.Vehicle.apply_control = lambda *_: None
