"""Cannot load while its weights are away, and is killed in the middle of one route every time."""

import errno
import os
import signal
from pathlib import Path

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Exposed"


class Exposed(RouteFollower):
    def setup(self, config):
        self.options.update(camera=False, radar=False)
        if Path(config, "no-load").exists():
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), "weights.pt")

    def run_step(self, input_data, timestamp):
        if os.environ["ROUTE"] == "deadly" and timestamp > 0.5:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().run_step(input_data, timestamp)
