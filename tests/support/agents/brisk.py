"""The route follower, blind and fast, on the base class of whichever evaluator runs it."""

from leaderboard.autoagents.autonomous_agent import AutonomousAgent

from loopd.agents.route_follower import RouteFollower


def get_entry_point():
    return "Brisk"


class Brisk(RouteFollower, AutonomousAgent):
    step = 0  # TCP's evaluator copies this into its record.

    def __init__(self, *arguments):
        RouteFollower.__init__(self)
        self.options.update(speed=12, radar=False, camera=False)
        AutonomousAgent.__init__(self, *arguments)

    def setup(self, config, *_):
        super().setup(config)

    def destroy(self, *_):
        pass
