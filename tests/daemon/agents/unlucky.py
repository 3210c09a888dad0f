"""The route follower. Its config is a folder, and the file `ROUTE.json` there says what befalls it on that route.

"at": the tick; "do": Python to run then; "times": on how many attempts; "steer": the wheel on those attempts
"""

import json
import os
import time
from pathlib import Path

import carla

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Unlucky"


class Unlucky(RouteFollower):
    def setup(self, config):
        super().setup('{"camera": false, "radar": false, "speed": 12}')
        self.folder, self.ticks, self.fate = Path(config.partition("+")[0]), 0, None

    def run_step(self, inputs, timestamp):
        self.ticks += 1
        if self.ticks == 1:
            self.fate = self._draw(self.folder / f"{os.environ['ROUTE']}.json")
        if self.fate and self.ticks == self.fate["at"]:
            exec(self.fate["do"], {"os": os, "time": time})
        if self.fate and "steer" in self.fate:
            return carla.VehicleControl(throttle=0.6, steer=self.fate["steer"])
        return super().run_step(inputs, timestamp)

    def _draw(self, file):
        fate = json.loads(file.read_text()) if file.exists() else None
        if not fate or not fate["times"]:
            return None
        file.write_text(json.dumps(fate | {"times": fate["times"] - 1}))
        return fate
