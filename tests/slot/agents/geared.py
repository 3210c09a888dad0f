"""Full throttle: in neutral for ten ticks, and then as the route follower drives."""

import carla

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Geared"


class Geared(RouteFollower):
    ticks = 0

    def run_step(self, input_data, timestamp):
        self.ticks += 1
        control = super().run_step(input_data, timestamp)
        return carla.VehicleControl(throttle=1, manual_gear_shift=True, gear=0) if self.ticks <= 10 else control
