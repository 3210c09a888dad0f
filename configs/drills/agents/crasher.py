"""Raises two seconds into the run's first route."""

import os
from pathlib import Path
from typing import Any

from loopd.agents.route_follower import RouteFollower

CRASHED = Path(os.environ["LOOPD_DRILL"], "crashed")


def get_entry_point() -> str:
    return "Crasher"


class Crasher(RouteFollower):
    def run_step(self, input_data: dict[str, Any], timestamp: float) -> Any:
        if timestamp > 2 and not CRASHED.exists():
            CRASHED.touch()
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return super().run_step(input_data, timestamp)
