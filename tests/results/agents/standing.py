"""Never moves off. After 25 s of game time it takes a second for each tick, so that a test can end it in its stall."""

import time

import carla

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Standing"


class Standing(RouteFollower):
    def run_step(self, input_data, timestamp):
        time.sleep(timestamp > 25)
        return carla.VehicleControl(brake=1.0)
