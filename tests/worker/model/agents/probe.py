"""Asks for every type of sensor, and appends each call that it gets to the file $PROBE_LOG.

Its base class is $PROBE_BASE, or else the Leaderboard's. It leaves the road, so that a route is soon over.
"""

import importlib
import json
import os
import re

import carla
import numpy as np
from srunner.scenariomanager.timer import GameTime

module_name, _, class_name = os.environ.get(
    "PROBE_BASE", "leaderboard.autoagents.autonomous_agent.AutonomousAgent"
).rpartition(".")
base_module = importlib.import_module(module_name)
Base = getattr(base_module, class_name)

POSE = {"x": 0.5, "y": 0.0, "z": 1.6, "roll": 0.0, "pitch": 0.0, "yaw": 0.0}
SENSORS = [
    {"type": "sensor.camera.rgb", "id": "camera", **POSE, "width": 96, "height": 64, "fov": 90},
    {"type": "sensor.lidar.ray_cast", "id": "lidar", **POSE},
    {"type": "sensor.other.radar", "id": "radar", **POSE, "horizontal_fov": 30, "vertical_fov": 30, "fov": 30},
    {"type": "sensor.other.gnss", "id": "gnss", **POSE},
    {"type": "sensor.other.imu", "id": "imu", **POSE},
    {"type": "sensor.speedometer", "id": "speed", "reading_frequency": 20},
]
RECORDED_STEPS = 3


def get_entry_point():
    return "Probe"


def form(value):
    """A value's type and shape. The number of points in a cloud varies, and is left out."""
    if isinstance(value, np.ndarray):
        shape = ("N", 4) if value.ndim == 2 else value.shape
        return f"{value.dtype} {shape} {'writable' if value.flags.writeable else 'read-only'}"
    if isinstance(value, dict):
        return {key: form(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return {"tuple": [form(item) for item in value]}
    if isinstance(value, list):
        return {"list": form(value[0]) if value else None}
    return f"{type(value).__module__}.{type(value).__name__}".replace("builtins.", "")


def record(call, *arguments, **facts):
    with open(os.environ["PROBE_LOG"], "a") as log:
        print(json.dumps({"call": call, "arguments": [form(each) for each in arguments], **facts}), file=log)


class Probe(Base):
    steps = 0

    def __init__(self, *arguments):
        record("__init__", *arguments)
        super().__init__(*arguments)

    @staticmethod
    def get_ros_version():
        record("get_ros_version")
        return -1

    def setup(self, config, *arguments):
        record("setup", config, *arguments, config=re.sub(r"(_\d\d){5}$", "_DATE", config))

    def set_global_plan(self, gps, world):
        super().set_global_plan(gps, world)
        ends = [[round(point.location.x), round(point.location.y)] for point, _ in (world[0], world[-1])]
        record("set_global_plan", gps, world, points=[len(gps), len(world), len(self._global_plan)], ends=ends)

    def sensors(self):
        record("sensors")
        return SENSORS

    def run_step(self, inputs, timestamp, *arguments):
        self.steps += 1
        if self.steps <= RECORDED_STEPS:
            current = {frame for frame, _ in inputs.values()} == {GameTime.get_frame()}
            metrics = form(self.get_metric_info()) if hasattr(self, "get_metric_info") else None
            record("run_step", inputs, timestamp, *arguments, time=round(timestamp, 4), current=current, hero=metrics)
        return carla.VehicleControl(throttle=1.0, steer=0.5 if 10 < self.steps < 45 else 0.0)

    def destroy(self, *arguments):
        record("destroy", *arguments)
