"""Drives straight on. Its kept network misbehaves as the config says: {"log": PATH, "flaw": NAME}."""

import json
import os
import random

import carla


def get_entry_point():
    return "Remembering"


def load(log):
    with open(log, "a") as file:
        file.write("loaded\n")
    return {"routes": 0}


class Remembering:
    def setup(self, config):
        self.options = json.loads(config)
        self.network = load(self.options["log"])
        self.network["routes"] += 1
        self.ticks = 0

    def set_global_plan(self, gps_plan, world_plan):
        pass

    def sensors(self):
        place = {"x": 1.0, "y": 0.0, "z": 1.5, "roll": 0.0, "pitch": 0.0, "yaw": 0.0}
        camera = {"type": "sensor.camera.rgb", "id": "camera", "width": 32, "height": 16, "fov": 90, **place}
        return [camera, {"type": "sensor.speedometer", "id": "speed"}]

    def run_step(self, inputs, timestamp):
        self.ticks += 1
        flaws, routes = self.options.get("flaw", "").split(), self.network["routes"]
        throttle = 0.9 - inputs["speed"][1]["speed"] / 100 - inputs["camera"][1].mean() / 10000
        if "noisy" in flaws:
            throttle += random.SystemRandom().uniform(-0.01, 0.01)
        # By its fourth start, a network has driven two routes and passed one check.
        if self.ticks >= 7 and ("changed" in flaws or ("late" in flaws and routes >= 4)):
            throttle -= 0.25
        if routes > 1 and "aborts" in flaws:
            os.abort()
        if routes > 1 and "raises" in flaws:
            raise RuntimeError("the last route's memory has another shape")
        return carla.VehicleControl(throttle)

    def destroy(self):
        pass
