"""Its control depends on every reading, and it writes down what it was given. Its config is JSON, with any of:

"sensors": ["camera", "gps"]     which it has. The others are "speed" and "imu"
"follows": true                  it follows the route, for which it needs all four. Otherwise it drives straight on
"prefix": "text"                 put before each sensor's id
"written": ["queue", ticks]      a latency that is written into the agent: "queue" or "hold"
"weather": true                  write down the weather too, which only an agent in process can
"steer": value                   it holds this steer at full throttle, whatever it is given
"raise_at": step                 counted from 1
"sleep": seconds                 in each step
"work": seconds                  of the processor's time, in each step
"gpu": path                      a file that it locks during each step, as agents that share a GPU wait for each other
"""

import contextlib
import fcntl
import importlib.util
import json
import os
import random
import time
import zlib
from collections import deque

import carla
import numpy as np

from loopd.agents.route_follower import IMU, Pilot

if importlib.util.find_spec("leaderboard"):
    from leaderboard.autoagents.autonomous_agent import AutonomousAgent as Base
else:
    Base = object

LEVEL = {"x": 0.0, "y": 0.0, "roll": 0.0, "pitch": 0.0, "yaw": 0.0}
SENSORS = {
    "camera": {"type": "sensor.camera.rgb", **LEVEL, "z": 1.6, "width": 160, "height": 80, "fov": 90},
    "gps": {"type": "sensor.other.gnss", **LEVEL, "z": 0.0},
    "imu": IMU,
    "speed": {"type": "sensor.speedometer", "reading_frequency": 20},
}


def get_entry_point():
    return "Witness"


class Witness(Base):
    def __init__(self, *arguments):
        if Base is not object:
            super().__init__(*arguments)
        self.address = arguments[:2]

    def setup(self, config):
        self.options = json.JSONDecoder().raw_decode(config)[0]
        self.prefix, self.seen, self.steps = self.options.get("prefix", ""), [], 0
        self.mode, self.delay = self.options.get("written", ("queue", 0))
        self.waiting, self.control = deque(), (0.0, 0.0, 1.0)
        self.names, self.pilot = self.options.get("sensors", ["camera", "gps"]), None
        random.seed(1)
        np.random.seed(1)

    def set_global_plan(self, gps_plan, world_plan):
        self.plans = gps_plan, world_plan

    def sensors(self):
        return [{**SENSORS[name], "id": self.prefix + name} for name in self.names]

    def run_step(self, input_data, timestamp):
        self.steps += 1
        if self.mode == "queue" or (self.steps - 1) % self.delay == 0:
            self.waiting.append((self.steps + self.delay, self.think(input_data, timestamp)))
        if self.waiting[0][0] == self.steps:
            self.control = self.waiting.popleft()[1]
        return carla.VehicleControl(*self.control)

    def think(self, input_data, timestamp):
        if self.steps == self.options.get("raise_at"):
            raise ZeroDivisionError("the planner")
        self.take_time()
        readings = {name[len(self.prefix) :]: data for name, (_, data) in input_data.items()}
        seen = {"time": round(timestamp, 2), "draws": [random.random(), np.random.rand()]}
        if "camera" in readings:
            picture = readings["camera"]
            seen.update(picture=zlib.crc32(picture.tobytes()), black=int((picture[..., :3] == 0).all(axis=2).sum()))
            picture[:] = 7  # Real agents draw on their pictures.
        seen.update(gps=list(readings.get("gps", ())), speed=readings.get("speed", {}).get("speed"))
        self.seen.append(seen)
        digest = zlib.crc32(json.dumps(seen).encode())
        if "steer" in self.options:
            return 1.0, self.options["steer"], 0.0
        if self.options.get("follows"):
            self.pilot = self.pilot or Pilot(*self.plans)
            self.pilot.locate(readings["gps"], readings["imu"][6], seen["speed"], seen["time"])
            control = self.pilot.control(7 + digest % 64 / 64)
            return control.throttle, control.steer, control.brake
        return 0.75 + digest % 64 / 256, (digest // 64 % 65 - 32) / 1024, 0.0

    def take_time(self):
        with open(self.options["gpu"], "w") if "gpu" in self.options else contextlib.nullcontext() as gpu:
            if gpu:
                fcntl.flock(gpu, fcntl.LOCK_EX)
            time.sleep(self.options.get("sleep", 0))
            end = time.thread_time() + self.options.get("work", 0)
            while time.thread_time() < end:
                pass

    def destroy(self):
        testimony = {"seen": self.seen, "options": self.options, "variable": os.environ.get("ABLATION")}
        if self.options.get("weather"):
            weather = carla.Client(*self.address).get_world().get_weather()
            testimony["weather"] = {name: getattr(weather, name) for name in ("sun_altitude_angle", "fog_density")}
        with open(os.environ["WITNESS"], "w") as file:
            json.dump(testimony, file)
