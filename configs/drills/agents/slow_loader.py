"""Takes as many seconds as its config says to load its weights, the first time."""

import time

from loopd.agents.route_follower import RouteFollower


def get_entry_point() -> str:
    return "SlowLoader"


class SlowLoader(RouteFollower):
    loaded = False

    def setup(self, config: str) -> None:
        if not SlowLoader.loaded:
            time.sleep(float(config))
            SlowLoader.loaded = True
