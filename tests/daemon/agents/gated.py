"""Stands in mid-route for as long as a test holds its route."""

import os
import time
from pathlib import Path

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Gated"


class Gated(RouteFollower):
    def setup(self, config):
        self.options.update(camera=False, radar=False)
        self.hold = Path(config, "hold-" + os.environ["ROUTE"])

    def run_step(self, input_data, timestamp):
        if timestamp > 0.5 and self.hold.exists():
            self.hold.with_name("held-" + os.environ["ROUTE"]).touch()
            while self.hold.exists():
                time.sleep(0.02)
        return super().run_step(input_data, timestamp)
