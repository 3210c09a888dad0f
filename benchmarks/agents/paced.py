"""The route follower, with a step that computes for `busy` seconds and then sleeps for `waits` seconds."""

import json
import time

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Paced"


class Paced(RouteFollower):
    def setup(self, config):
        super().setup(json.dumps({"camera": False, "radar": False, "busy": 0, "waits": 0, **json.loads(config)}))

    def run_step(self, input_data, timestamp):
        until = time.thread_time() + self.options["busy"]
        while time.thread_time() < until:
            pass
        time.sleep(self.options["waits"])
        return super().run_step(input_data, timestamp)
