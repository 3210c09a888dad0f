"""Its kept network counts the frames that it has seen, and grows timid. No `setup` resets that."""

from __future__ import annotations

from typing import Any

from loopd.agents.route_follower import RouteFollower


def get_entry_point() -> str:
    return "Leaky"


class Network:
    def __init__(self) -> None:
        self.frames_seen = 0

    def speed_limit(self) -> float:
        self.frames_seen += 1
        return max(4.0, 8.0 - self.frames_seen / 100)


class Leaky(RouteFollower):
    def setup(self, config: str) -> None:
        super().setup(config)
        self.network = Network()

    def target_speed(self, input_data: dict[str, Any], timestamp: float) -> float:
        return min(super().target_speed(input_data, timestamp), self.network.speed_limit())
