"""For forks of the small evaluator: drives straight on, and writes down all that it is given."""

import json
import os
import sys

import carla
from leaderboard.autoagents.autonomous_agent import AutonomousAgent

GNSS = {"type": "sensor.other.gnss", "id": "gps", "x": 0, "y": 0, "z": 0}
DEPTH = {"type": "sensor.camera.depth", "id": "depth", "x": 50, "y": 0, "z": 0, "fork_key": 7}


def get_entry_point():
    return "Attentive"


class Attentive(AutonomousAgent):
    def __init__(self, *arguments):
        super().__init__(None, None)
        self.seen = {"constructor": arguments, "in_evaluator": "leaderboard.scenarios.route_scenario" in sys.modules}

    def set_global_plan(self, gps_plan, world_plan, *more):
        self.seen["plan"] = more

    def setup(self, config, *more):
        self.seen["setup"] = [each if isinstance(each, str) else type(each).__name__ for each in more]
        self.town, self.ticks, self.events = None, 0, None
        os.environ.get("THE_AGENTS_OWN")

    def sensors(self):
        return [GNSS, DEPTH]

    def __call__(self, sensors=None):
        return super().__call__()

    def run_step(self, input_data, timestamp):
        self.ticks += 1
        if os.environ["ROUTE"] == "raises" and self.ticks == 5:
            raise ZeroDivisionError("the planner")
        if hasattr(self, "hero"):
            self.seen["hero"] = self.hero.type_id
        return carla.VehicleControl(throttle=1.0)

    def destroy(self, results=None):
        self.seen |= {"town": self.town, "events": self.events, "status": getattr(results, "status", None)}
        with open(os.environ["SEEN"], "w") as file:
            json.dump(self.seen, file)
