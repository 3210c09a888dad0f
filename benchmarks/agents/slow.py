"""The route follower with three cameras and a slow model, on the evaluator's base class. Its config is JSON:

"seconds": 0.2              how long the model takes
"network": path             in place of that: a Unix socket, behind which a network looks at the three pictures
"written": ["hold", 4]      a latency in ticks that is written into the agent, as for a study with no loopd
"""

import time
from collections import deque
from multiprocessing.connection import Client

import carla
import numpy as np
from leaderboard.autoagents.autonomous_agent import AutonomousAgent

from loopd.agents.route_follower import CAMERA, RouteFollower

SIDES = [{**CAMERA, "id": f"side{yaw}", "yaw": yaw} for yaw in (-60, 60)]


def get_entry_point():
    return "Slow"


class Slow(RouteFollower, AutonomousAgent):
    def __init__(self, *arguments):
        RouteFollower.__init__(self)
        AutonomousAgent.__init__(self, *arguments)

    def setup(self, config):
        super().setup(config)
        self.network = Client(self.options["network"]) if "network" in self.options else None
        self.mode, self.delay = self.options.get("written", ("queue", 0))
        self.steps, self.waiting, self.control = 0, deque(), (0.0, 0.0, 1.0)

    def sensors(self):
        return super().sensors() + SIDES

    def run_step(self, input_data, timestamp):
        if self.mode == "queue" or self.steps % self.delay == 0:
            self.waiting.append((self.steps + self.delay, self.think(input_data, timestamp)))
        if self.waiting[0][0] == self.steps:
            self.control = self.waiting.popleft()[1]
        self.steps += 1
        return carla.VehicleControl(*self.control)

    def think(self, input_data, timestamp):
        control = super().run_step(input_data, timestamp)
        if self.network:
            self.network.send_bytes(np.hstack([input_data[camera["id"]][1] for camera in (CAMERA, *SIDES)]).tobytes())
            control.throttle *= 0.9 + 0.1 * round(float(self.network.recv_bytes()), 2)
        else:
            time.sleep(self.options["seconds"])
        return control.throttle, control.steer, control.brake
