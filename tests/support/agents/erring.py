"""The route follower, on the evaluator's base class if there is one, with faults of driving on request.

Its config is the follower's, with any of these besides:

    "shift": [from, to, metres]   between these game times, drive this far to the right of the plan
    "straight_after": seconds     from then on, hold the wheel straight
    "stand_after": seconds        from then on, stand
    "overtake": true              after a long wait behind something, pass it on the left, whatever comes
    "load": seconds               how long `load_weights` takes
    "alone": true                 take the evaluator's background traffic away (only for an agent in its process)
"""

import importlib.util
import json
import math
import os
import sys
import time

import carla

from loopd.agents.route_follower import RouteFollower

if importlib.util.find_spec("leaderboard"):
    from leaderboard.autoagents.autonomous_agent import AutonomousAgent as Base
else:
    Base = object

SHIFTED_SPEED = 6
PATIENCE = 25  # seconds: longer than any red light


def get_entry_point():
    return "Erring"


def load_weights(seconds):
    time.sleep(seconds)
    return [seconds]


class Erring(RouteFollower, Base):
    def __init__(self, *arguments):
        RouteFollower.__init__(self)
        if Base is not object:
            Base.__init__(self, *arguments)

    def setup(self, config):
        super().setup(config)
        self.weights = load_weights(self.options.get("load", 0))
        self.save_name, self.metrics = config.rpartition("+")[2], {}
        self.shift, self.free_at = self.options.get("shift", (0, 0, 0)), 0
        if self.options.get("alone"):
            traffic = sys.modules["leaderboard.scenarios.route_scenario"].BackgroundBehavior
            traffic.initialise = lambda _: None
            traffic.update = lambda _: sys.modules["py_trees"].common.Status.RUNNING

    def sensors(self):
        """Leaderboard 1.0 reads one angle for both of a radar's."""
        return [{"fov": one["horizontal_fov"], **one} if "horizontal_fov" in one else one for one in super().sensors()]

    def target_speed(self, input_data, timestamp):
        began, ended, _ = self.shift
        if began < timestamp < ended:
            return SHIFTED_SPEED
        speed = super().target_speed(input_data, timestamp)
        if speed > 0.5 or not self.options.get("overtake"):
            self.free_at = timestamp
        elif timestamp - self.free_at > PATIENCE:
            self.shift, self.free_at = (timestamp, timestamp + 9, -3.5), timestamp + 9
        return speed

    def run_step(self, input_data, timestamp):
        if hasattr(self, "get_metric_info"):
            self.metrics[len(self.metrics)] = self.get_metric_info()
        control = super().run_step(input_data, timestamp)
        began, ended, metres = self.shift
        if began < timestamp < ended:
            aim = self.pilot.path_ahead()[12] + 1j * metres
            control.steer = 0.8 * math.atan2(aim.imag, aim.real)
        if timestamp > self.options.get("straight_after", math.inf):
            return carla.VehicleControl(throttle=0.5)
        if timestamp > self.options.get("stand_after", math.inf):
            return carla.VehicleControl(brake=1.0)
        return control

    def destroy(self):
        """Bench2Drive's agents leave this file for its tools."""
        if self.metrics:
            folder = os.path.join(os.environ["SAVE_PATH"], self.save_name)
            os.makedirs(folder, exist_ok=True)
            with open(os.path.join(folder, "metric_info.json"), "w") as file:
                json.dump(self.metrics, file)
