"""Plans the path that an expert drove, at the expert's own times. It knows where the car truly is.

Its config is JSON: the expert's `run` folder, the `route`, the `rate`, the `seconds` between waypoints, and whether
a plain `pid` follows the path.
"""

import cmath
import glob
import json
import math
from collections import deque

import carla
import numpy as np

from loopd.agents.trajectory import TrajectoryAgent
from loopd.worker.clients import wrap
from loopd.worker.model.instance import Instance

SEEN = []
wrap(Instance, "step", lambda step, instance, observation: SEEN.append(observation.hero) or step(instance, observation))


def get_entry_point():
    return "Retracing"


def from_the_car(places):
    hero = SEEN[-1]
    return (places - complex(*hero.location[:2])) / cmath.rect(1, math.radians(hero.rotation[2]))


class Pid:
    def __init__(self, *gains):
        self.gains, self.errors = gains, deque([0] * 40, 40)

    def __call__(self, error):
        self.errors.append(error)
        return np.dot(self.gains, (error, np.mean(self.errors), error - self.errors[-2]))


class Retracing(TrajectoryAgent):
    cameras = {}

    def setup(self, config):
        options = json.JSONDecoder().raw_decode(config)[0]
        self.rate, self.waypoint_seconds, self.has_pid = options["rate"], options["seconds"], options["pid"]
        with open(max(glob.glob(f"{options['run']}/attempts/*-route{options['route']}-*/trace.jsonl"))) as file:
            ticks = list(map(json.loads, file))[1:]
        self.times = [tick["game"] for tick in ticks]
        self.places = [complex(tick["x"], tick["y"]) for tick in ticks]
        self.times.append(self.times[-1] + 50)
        self.places.append(self.places[-1] + 1000 * (self.places[-1] - self.places[-2]))
        self.turning, self.pushing = Pid(0.75, 0.75, 0.3), Pid(5, 0.5, 1)

    def plan(self, scene):
        self.planned = np.interp(
            scene.time + np.arange(self.waypoint_seconds, 3.01, self.waypoint_seconds), self.times, self.places
        )
        near = from_the_car(self.planned)
        return np.stack([near.real, near.imag], axis=1)

    def run_step(self, input_data, timestamp):
        control = super().run_step(input_data, timestamp)
        return self.pid(input_data["speed"][1]["speed"]) if self.has_pid else control

    def pid(self, speed):
        """The usual design and gains: aim about 4 m ahead, at the plan's mean speed. The plan is moved with the car."""
        near = from_the_car(self.planned)
        wanted = np.abs(np.diff(near)).mean() / self.waypoint_seconds
        aim = near[np.abs(np.abs(near) - 4).argmin()]
        steer = float(np.clip(self.turning(math.degrees(cmath.phase(aim)) / 90 * (speed > 0.01)), -1, 1))
        throttle = float(np.clip(self.pushing(np.clip(wanted - speed, 0, 0.25)), 0, 0.75))
        brakes = wanted < 0.4 or speed > 1.1 * wanted
        return carla.VehicleControl(0 if brakes else throttle, steer, float(brakes))
