"""Reports each infraction as it happens, so that no crash of this process can erase it."""

from __future__ import annotations

import re
from collections import deque
from typing import Hashable, Iterable, NamedTuple

from loopd.contract.lines import Tick
from loopd.worker import report

LANES = "outside_route_lanes"
# The message about lanes changes on every tick. It is reported again when its percentage has moved this far.
_WORTH_REPORTING = 0.5
# A collision is reported after the car has been slowed by it, so it gets the highest speed of this many ticks.
_IMPACT_TICKS = 3


class FoundInfraction(NamedTuple):
    key: Hashable
    """Identifies the infraction across ticks."""
    kind: str
    message: str


def lanes_message(outside: float, passed: float) -> str:
    """The evaluators' message for driving outside the route's lanes. Both lengths are in metres."""
    return (
        f"Agent went outside its route lanes for about {round(outside, 3)} meters "
        f"({round(100 * outside / passed, 2)}% of the completed route)"
    )


class InfractionLog:
    def __init__(self) -> None:
        self._reported: dict[Hashable, tuple[int, str]] = {}
        self._speeds: deque[float] = deque(maxlen=_IMPACT_TICKS)

    def see(self, so_far: Iterable[FoundInfraction], tick: Tick | None) -> None:
        """Report the infractions that are new or have changed, with the time and place of the latest tick."""
        if tick is None:
            return
        self._speeds.append(tick.speed)
        for key, kind, message in so_far:
            number, earlier = self._reported.get(key, (len(self._reported) + 1, None))
            if earlier is None or (kind == LANES and abs(_share(message) - _share(earlier)) >= _WORTH_REPORTING):
                self._reported[key] = number, message
                speed = max(self._speeds) if kind.startswith("collisions") else tick.speed
                report.infraction(number, kind, message, tick, speed)


def _share(message: str) -> float:
    stated = re.search(r"(\d+(?:\.\d+)?) ?%", message)
    return float(stated[1]) if stated else 0
