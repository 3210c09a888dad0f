"""What a run's stalls have cost, and what recurs among them."""

import math
from collections import defaultdict
from typing import NamedTuple

from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Stall, Task
from loopd.text import count, duration, some

SPOT_RADIUS = 10.0


class _Seen(NamedTuple):
    task: Task
    town: str
    stall: Stall


def stalls_at(attempt: Attempt, now: float | None) -> list[Stall]:
    """The attempt's stalls. The log has only a stall's last change, so an ongoing one is extended to `now`."""
    stalls, last = dict(attempt.stalls), attempt.last_stall
    if now and last and not (last.stall.over or attempt.ended):
        stall, cost = stalls[last.stall.first_tick], last.stall.wall_seconds + now - last.utc
        if not stall.over and cost > stall.wall_seconds:
            stalls[stall.first_tick] = stall.model_copy(update={"wall_seconds": cost})
    return list(stalls.values())


def patterns(state: RunState, now: float | None = None) -> list[str]:
    """Describe what recurs across a run's tasks: stalls that traffic caused, and stalls at one spot."""
    stalls = [
        _Seen(attempt.task, state.routes[attempt.task.route].town, stall)
        for attempt in state.attempts.values()
        for stall in stalls_at(attempt, now)
    ]
    sentences = []
    locks = [seen for seen in stalls if seen.stall.kind == "traffic"]
    if _tasks(locks) > 1:
        sentences.append(
            f"Traffic blocked the car {_extent(locks)}. Consider less traffic for every agent that you compare."
        )
    for spot in _spots(stalls):
        _, town, stall = spot[0]
        kinds = ", ".join(sorted({seen.stall.kind for seen in spot}))
        sentences.append(f"The car stalled near ({stall.x:.0f}, {stall.y:.0f}) in {town} {_extent(spot)}: {kinds}.")
    return sentences


def _spots(stalls: list[_Seen]) -> list[list[_Seen]]:
    """The groups of stalls that more than one task had at one place, the largest first."""
    towns: dict[str, dict[tuple[float, float], list[_Seen]]] = defaultdict(dict)
    for seen in stalls:
        spots, place = towns[seen.town], (seen.stall.x, seen.stall.y)
        spots.setdefault(next((spot for spot in spots if math.dist(spot, place) <= SPOT_RADIUS), place), []).append(
            seen
        )
    shared = [spot for spots in towns.values() for spot in spots.values() if _tasks(spot) > 1]
    return sorted(shared, key=_tasks, reverse=True)


def _tasks(stalls: list[_Seen]) -> int:
    return len({seen.task for seen in stalls})


def _extent(stalls: list[_Seen]) -> str:
    routes = list(dict.fromkeys(seen.task.route for seen in stalls))
    cost = duration(sum(seen.stall.wall_seconds for seen in stalls))
    return (
        f"in {count(_tasks(stalls), 'task')} (route{'s' * (len(routes) > 1)} {some(routes)}), for {cost} of wall time"
    )
