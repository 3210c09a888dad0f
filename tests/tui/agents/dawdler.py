"""Stands, soon at only two ticks a second, until it can take away the file that its config names. Then it drives."""

import os
import time

import carla

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Dawdler"


class Dawdler(RouteFollower):
    def setup(self, config):
        super().setup("")
        self._ticket, self._driving = config, False
        print("[bold]weights[/] \x1b[2Jloaded\x1bc", flush=True)

    def run_step(self, input_data, timestamp):
        control = super().run_step(input_data, timestamp)
        if not self._driving:
            try:
                os.remove(self._ticket)
                self._driving = True
            except FileNotFoundError:
                time.sleep(0.5 if timestamp > 1.5 else 0)
        return control if self._driving else carla.VehicleControl(brake=1.0)
