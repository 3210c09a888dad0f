"""For the small evaluator: saves a frame on each tick if DATAGEN and SAVE_PATH are set, as the published experts do."""

import json
import os
from pathlib import Path

import carla
import numpy as np
from leaderboard.autoagents.autonomous_agent import AutonomousAgent


def get_entry_point():
    return "Collector"


def load(config):
    print("LOADED")
    return config


class Collector(AutonomousAgent):
    def setup(self, config):
        own, _, save_name = config.rpartition("+")
        self.config, self.route, self.frames = load(own), save_name.split("_")[1], 0
        self.folder = None
        if os.environ.get("DATAGEN") == "1" and self.route != "idle":
            self.folder = Path(os.environ["SAVE_PATH"], f"{os.environ['TOWN']}_route0")
            (self.folder / "frames").mkdir(parents=True)

    def sensors(self):
        return [{"type": "sensor.other.gnss", "id": "gps", "x": 0, "y": 0, "z": 0}]

    def run_step(self, input_data, timestamp):
        self.frames += 1
        if self.folder:
            np.save(self.folder / "frames" / f"{self.frames:04}.npy", input_data["gps"][1])
        if self.route == "raises" and self.frames > 5:
            raise ZeroDivisionError("the planner")
        return carla.VehicleControl(throttle=1.0)

    def destroy(self):
        if self.route == "full":
            raise OSError(28, "No space left on device")
        if self.route == "killed":
            os.kill(os.getpid(), 9)
        if self.folder:
            (self.folder / "results.json").write_text(json.dumps({"frames": self.frames, "config": self.config}))
        elif self.config.startswith("{"):
            Path(json.loads(self.config)["out"]["file"]).write_text(self.config)
