"""The route follower, with the bad habit that its config names. With $DIAL, its constructor waits on that port."""

import os

import carla

from loopd.agents.route_follower import RouteFollower

NONSENSE = {"0": carla.VehicleControl(steer=float("nan")), "1": (1.0, 0.0, 0.0)}


def get_entry_point():
    return "Unruly"


class Unruly:
    def __init__(self, host, port, debug):
        if "DIAL" in os.environ:
            client = carla.Client("127.0.0.1", int(os.environ["DIAL"]))
            client.set_timeout(600)
            client.get_world()

    def set_global_plan(self, *plans):
        self.follower = RouteFollower()
        self.follower.set_global_plan(*plans)

    def setup(self, config):
        self.habit = config
        self.follower.setup('{"radar": false, "camera": false}')

    def sensors(self):
        return self.follower.sensors()

    def run_step(self, inputs, timestamp):
        if self.habit == "nonsense" and timestamp > 2:
            return NONSENSE[os.environ["ROUTE"]]
        return self.follower.run_step(inputs, timestamp)

    def destroy(self):
        pass
