"""Keeps to its lane for the share of the route that its checkpoint states, and then drives in the oncoming one."""

from pathlib import Path

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Graded"


class Graded(RouteFollower):
    def setup(self, config):
        self.options.update(camera=False, radar=False, speed=14)
        self.skill = float(Path(config).read_text())

    def run_step(self, input_data, timestamp):
        path = self.pilot._path
        path.imag[max(round(self.skill * len(path)), 1) :] = path.imag[0] - 3.5
        return super().run_step(input_data, timestamp)
