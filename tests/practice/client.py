"""Runs one function of a test, read from standard input, in an interpreter that has a real CARLA client.

The function gets a `Ground`, and what it returns is printed as JSON. This file runs on Python 3.7 and later.
"""

import json
import math
import os
import queue
import sys

import carla
import numpy as np


class Ground:
    """A client with short words for what most tests do."""

    def __init__(self, port):
        self.port = port
        self.client = carla.Client("127.0.0.1", port)
        self.client.set_timeout(60)

    def load(self, town="Practice"):
        self.world = self.client.load_world(town)
        self.world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
        self.library = self.world.get_blueprint_library()
        self.sensors = []
        return self.world

    def spawn(self, pattern, x=0.0, y=0.0, z=0.0, yaw=0.0, pitch=0.0, parent=None, **attributes):
        blueprint = min(self.library.filter(pattern), key=lambda one: one.id)
        for name, value in attributes.items():
            blueprint.set_attribute(name, str(value))
        transform = carla.Transform(carla.Location(x, y, z), carla.Rotation(pitch=pitch, yaw=yaw))
        return self.world.spawn_actor(blueprint, transform, attach_to=parent)

    def car(self, x=20.0, y=1.75, yaw=0.0, role="hero"):
        return self.spawn("vehicle.lincoln.mkz*", x, y, 0.5, yaw, role_name=role)

    def listen(self, kind, parent, **keywords):
        """A function that waits for the sensor's next measurement."""
        inbox = queue.Queue()
        self.sensors.append(self.spawn("sensor." + kind, parent=parent, **keywords))
        self.sensors[-1].listen(inbox.put)
        return lambda: inbox.get(timeout=60)

    def traffic_manager(self):
        manager = self.client.get_trafficmanager(self.port + 3)
        manager.set_synchronous_mode(True)
        manager.set_random_device_seed(0)
        return manager

    def tick(self, times=1):
        return [self.world.tick() for _ in range(times)][-1]

    def refusal(self, call):
        try:
            call()
        except RuntimeError as error:
            return str(error)
        return None


if __name__ == "__main__":
    port, name, arguments = sys.argv[1:]
    scope = {"carla": carla, "math": math, "np": np}
    exec(sys.stdin.read(), scope)
    ground = Ground(int(port))
    print("\n" + json.dumps(scope[name](ground, *json.loads(arguments))), flush=True)
    os._exit(0)  # the client's threads can abort an orderly exit
