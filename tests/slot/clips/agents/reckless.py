"""The route follower, which ignores what it sees. It has a rear camera, listed first, and a forward one.

Its config is JSON, with any of these:

    "speed": m/s
    "stand": [from, to]      stand between these game times
    "die_at": tick           kill its own process when it is shown this tick
    "keep": folder           write a digest of each tick's inputs there, and each forward picture as TICK.npy
"""

import hashlib
import os
import signal

import carla
import numpy as np

from loopd.agents.route_follower import CAMERA, RouteFollower

FORWARD = dict(CAMERA, id="forward", x=-1.0, z=2.2, fov=100, width=480, height=270)
REAR = dict(CAMERA, id="rear", yaw=180.0, width=64, height=36)

try:
    from leaderboard.autoagents.autonomous_agent import AutonomousAgent as Base
except ImportError:
    Base = object


def get_entry_point():
    return "Reckless"


class Reckless(RouteFollower, Base):
    def __init__(self, *arguments):
        RouteFollower.__init__(self)
        if Base is not object:
            Base.__init__(self, *arguments)
        self.tick = 0

    def sensors(self):
        return [REAR, FORWARD, *super().sensors()]

    def target_speed(self, input_data, timestamp):
        return self.options["speed"]

    def run_step(self, input_data, timestamp):
        self.tick += 1
        if "keep" in self.options:
            self.keep(self.options["keep"], input_data)
        if input_data["forward"][1].flags.writeable:
            input_data["forward"][1].fill(0)  # Agents draw on their pictures, which a clip must not show.
        if self.tick == self.options.get("die_at"):
            os.kill(os.getpid(), signal.SIGKILL)
        control = super().run_step(input_data, timestamp)
        began, ended = self.options.get("stand", (0, 0))
        return carla.VehicleControl(brake=1.0) if began < timestamp < ended else control

    def keep(self, folder, input_data):
        digest = hashlib.sha256()
        for name, (_, data) in sorted(input_data.items()):
            digest.update(name.encode() + (data.tobytes() if hasattr(data, "tobytes") else repr(data).encode()))
        with open(os.path.join(folder, "inputs.txt"), "a") as file:
            print(digest.hexdigest(), file=file)
        np.save(os.path.join(folder, f"{self.tick}.npy"), input_data["forward"][1][::3, ::3, 2::-1])
