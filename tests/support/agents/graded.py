"""Keeps to its lane for the share of the route that its checkpoint states, and then drives in the oncoming one."""

from pathlib import Path

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Graded"


class Graded(RouteFollower):
    def setup(self, config):
        self.options.update(camera=False, radar=False, speed=14)
        self.skill = float(Path(config).read_text())

    def set_global_plan(self, gps_plan, world_plan):
        super().set_global_plan(gps_plan, world_plan)
        self.pilot._path[round(self.skill * len(self.pilot._path)) :] -= 3.5j
