"""Follows its route with controls beyond their ranges."""

import carla

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Overdoer"


class Overdoer(RouteFollower):
    def run_step(self, input_data, timestamp):
        control = super().run_step(input_data, timestamp)
        steer = control.steer if timestamp > 0.2 else -7.1
        return carla.VehicleControl(4 * control.throttle - control.brake, steer, 3 * control.brake - control.throttle)
