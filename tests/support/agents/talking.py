"""Drives straight on, and says what it thinks. Its config names what it does at tick 5 besides."""

import importlib.util
import logging
import os
from types import SimpleNamespace

import carla
import numpy as np

from loopd.agents import note

if importlib.util.find_spec("leaderboard"):
    from leaderboard.autoagents.autonomous_agent import AutonomousAgent as Base
else:
    Base = object

POSE = {"x": 1, "y": 0, "z": 1.5, "roll": 0, "pitch": 0, "yaw": 0}


def get_entry_point():
    return "Talking"


class Talking(Base):
    def setup(self, config):
        self.does, self.tick = config.partition("+")[0], 0
        self.net = SimpleNamespace(language=["of an earlier route"])
        print("loading with", os.environ.get("HF_TOKEN"))

    def set_global_plan(self, *_):
        pass

    def sensors(self):
        return [{"type": "sensor.camera.rgb", "id": "front", "width": 160, "height": 80, "fov": 90, **POSE}]

    def run_step(self, input_data, timestamp):
        self.tick += 1
        picture = input_data["front"][1]
        if self.tick in (3, 12):
            print("I see", end=" ")
            print(f"<b>[red]{self.tick}")
        if self.tick == 8:
            logging.warning("a bend")
            note("turning", path=np.array([[[4, 0], [7, 0], [11, 5]]], np.float32), sure=np.float32(0.5))
        self.net.language = ["I keep my lane"] if self.tick < 10 else ["I slow down"]
        if self.tick == 5 and self.does:
            self.act(picture)
        return carla.VehicleControl(throttle=1.0)

    def act(self, picture):
        if self.does == "breakpoint":
            breakpoint()
        if self.does == "input":
            print("heard", input("Say: ").upper())
        if self.does == "raise":
            raise ZeroDivisionError("the planner")
        return picture

    def destroy(self):
        print("goodbye")
