"""The route follower, at a speed that comes from its weights. Each load adds a line to the file $LOADS."""

import os

import numpy as np

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Weighty"


def load_weights():
    with open(os.environ["LOADS"], "a") as loads:
        print("loaded", file=loads)
    return np.random.RandomState(0).uniform(6, 9, 20)


class Weighty(RouteFollower):
    def setup(self, config):
        super().setup('{"radar": false, "camera": false}')
        self.weights = load_weights()

    def target_speed(self, inputs, timestamp):
        return min(super().target_speed(inputs, timestamp), self.weights[int(timestamp) % len(self.weights)])
