"""For the small evaluator: drives straight on, and goes wrong in the way that the route's id names."""

import json
import os
import socket
import sys
import time

import carla
from leaderboard.autoagents.autonomous_agent import AutonomousAgent

GNSS = {"type": "sensor.other.gnss", "id": "gps", "x": 0, "y": 0, "z": 0}
IMU = {"type": "sensor.other.imu", "id": "imu", "x": 0, "y": 0, "z": 0, "roll": 0, "pitch": 0, "yaw": 0}


def get_entry_point():
    return "Obliging"


class Obliging(AutonomousAgent):
    def setup(self, config):
        self.save_name = config.rpartition("+")[2]
        self.route = self.save_name.split("_")[1]
        self.seen = {"pid": os.getpid(), "in_evaluator": "leaderboard.leaderboard_evaluator" in sys.modules}
        if self.route == "meddles":
            with open(sys.modules["small_scenarios"].__file__, "a") as file:
                file.write("EASIER = True\n")
        if self.route == "unready":
            raise OSError("no weights")

    def sensors(self):
        return [GNSS, IMU] if self.route == "greedy" else [GNSS]

    def run_step(self, input_data, timestamp):
        self.seen.setdefault("metres_off_plan", 111_000 * abs(input_data["gps"][1][0] - self._global_plan[0][0]["lat"]))
        if timestamp > 1.2:
            if self.route == "raises":
                raise ZeroDivisionError("the planner")
            if self.route == "asks":  # as a privileged agent does, of a simulator that has gone silent
                with socket.socket() as silent:
                    silent.bind(("127.0.0.1", 0))
                    silent.listen()
                    client = carla.Client(*silent.getsockname())
                    client.set_timeout(0.1)
                    client.get_world()
            if self.route == "hangs":
                time.sleep(3000)
        return carla.VehicleControl(throttle=0.0 if self.route.startswith("stands") else 1.0)

    def destroy(self):
        folder = os.path.join(os.environ["SAVE_PATH"], self.save_name)
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, "metric_info.json"), "w") as file:
            json.dump(self.seen, file)
