"""The route follower with a neural agent's camera and LiDAR. It writes the time of each step to its `diary`."""

import json
import math
import runpy
import time
from pathlib import Path

import numpy as np

# The stock Leaderboard cannot import loopd, and needs its own base class.
Follower = runpy.run_path(str(Path(__file__).parents[2] / "loopd/agents/route_follower.py"))["RouteFollower"]
try:
    from leaderboard.autoagents.autonomous_agent import AutonomousAgent as Base
except ModuleNotFoundError:
    Base = object

ROOF = {"x": 0.0, "y": 0.0, "z": 2.5, "roll": 0.0, "pitch": 0.0, "yaw": 0.0}
CAMERA = {"type": "sensor.camera.rgb", "id": "front", "width": 1024, "height": 512, "fov": 110, **ROOF}
LIDAR = {"type": "sensor.lidar.ray_cast", "id": "lidar", **ROOF}
COUNT_EVERY = 20  # steps


def get_entry_point():
    return "Timekeeper"


class Timekeeper(Follower, Base):
    def __init__(self, *arguments):
        Follower.__init__(self)
        if Base is not object:
            Base.__init__(self, *arguments)
        self.options.update(camera=False, radar=False)
        self.steps, self.simulator_seconds, self.vehicles = [], [], []

    def sensors(self):
        return [*super().sensors(), CAMERA, LIDAR]

    def target_speed(self, input_data, timestamp):
        """Slow enough to stop for what the LiDAR sees on the path."""
        points = input_data["lidar"][1][::4]
        raised = points[(points[:, 2] > 0.3 - ROOF["z"]) & (points[:, 0] > 0) & (points[:, 0] < 20)]
        hits = 1.4 + raised[:, 0] + 1j * raised[:, 1]  # from the rear axle
        blocked = np.flatnonzero((np.abs(self.pilot.path_ahead()[::2, None] - hits) < 1.35).any(axis=1))
        return min(8, math.sqrt(6 * max(blocked[0] - 5.5, 0))) if len(blocked) else 8

    def run_step(self, input_data, timestamp):
        if len(self.steps) == self.options["most_steps"]:
            raise TimeoutError("an agent has no other way to leave a jam")
        if self.options["count"] and len(self.steps) % COUNT_EVERY == 0:
            from srunner.scenariomanager.carla_data_provider import CarlaDataProvider

            self.vehicles.append(len(CarlaDataProvider.get_world().get_actors().filter("vehicle.*")) - 1)
        self.steps.append(time.monotonic())
        self.simulator_seconds.append(self.simulator_time())
        return super().run_step(input_data, timestamp)

    def simulator_time(self):
        """The seconds for which the simulator's thread has run."""
        return int(Path(f"/proc/{self.options['simulator_pid']}/schedstat").read_text().split()[0]) / 1e9

    def destroy(self):
        spent = self.simulator_seconds[-1] - self.simulator_seconds[0]
        with open(self.options["diary"], "a") as diary:
            print(json.dumps({"steps": self.steps, "simulator_seconds": spent, "vehicles": self.vehicles}), file=diary)
