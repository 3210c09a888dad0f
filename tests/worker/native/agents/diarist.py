"""The route follower with every kind of sensor. It writes down its plan, and what each step's inputs were like."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from loopd.agents.route_follower import RouteFollower

LIDAR = {"type": "sensor.lidar.ray_cast", "id": "lidar", "x": 0, "y": 0, "z": 2.5, "roll": 0, "pitch": 0, "yaw": 0}
MAP = {"type": "sensor.opendrive_map", "id": "map", "reading_frequency": 1}


def get_entry_point():
    return "Diarist"


class Diarist(RouteFollower):
    track = SimpleNamespace(name="MAP")

    def sensors(self):
        return [*super().sensors(), LIDAR, MAP]

    def set_global_plan(self, gps_plan, world_plan):
        super().set_global_plan(gps_plan, world_plan)
        pairs = zip(gps_plan, world_plan)
        self.plan = [(fix["lat"], fix["lon"], pose.location.x, pose.location.y) for (fix, _), (pose, _) in pairs]
        self.steps = []

    def run_step(self, input_data, timestamp):
        arrays = {name: data for name, (_, data) in input_data.items() if isinstance(data, np.ndarray)}
        self.steps.append(
            {
                "time": timestamp,
                "frames": {name: frame for name, (frame, _) in input_data.items()},
                "layouts": {name: (str(data.dtype), *data.shape) for name, data in arrays.items()},
                "finite": all(np.isfinite(data).all() for data in arrays.values()),
                "fix": arrays["gps"][:2].tolist(),
                "speed": input_data["speed"][1]["speed"],
            }
        )
        return super().run_step(input_data, timestamp)

    def destroy(self):
        Path(os.environ["FOLDER"], "diary.json").write_text(json.dumps({"plan": self.plan, "steps": self.steps}))
