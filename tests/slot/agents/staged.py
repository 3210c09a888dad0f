"""Fails, or waits for the test, at the stage that a file in its config's folder names."""

import os
import time
from pathlib import Path

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Staged"


def load():
    return object()


class Staged(RouteFollower):
    def setup(self, config):
        self.options.update(camera=False, radar=False, speed=12)
        self.folder, self.network = Path(config), load()
        self.reach("replay" if "check-" in os.environ.get("FOLDER", "") else "setup")

    def run_step(self, input_data, timestamp):
        if timestamp > 0.5:
            self.reach("drive")
        return super().run_step(input_data, timestamp)

    def destroy(self):
        self.reach("destroy")

    def reach(self, stage):
        if (self.folder / f"fail-{stage}").exists():
            raise ValueError(stage)
        while (self.folder / f"hold-{stage}").exists():
            (self.folder / f"held-{stage}").touch()
            time.sleep(0.02)
