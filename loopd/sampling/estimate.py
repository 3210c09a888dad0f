"""An agent's final driving score, as estimated from the unbroken prefix of the order."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from statistics import fmean
from typing import NamedTuple

from loopd.journal.state import RunState
from loopd.journal.task_status import SkippedByUser
from loopd.journal.values import Task
from loopd.sampling.sequence import rounds_of
from loopd.text import count


@dataclass(frozen=True, slots=True)
class ScoreEstimate:
    """A forecast of the final driving score, and not a result."""

    driving_score: float
    low: float
    high: float
    """With `low`, a 95% interval that stays valid however often you look at it."""
    routes: int
    """How many tasks the estimate is based on: those in the order before the first that has no result yet."""
    set_aside: int
    """How many of these tasks count as 0: the user skipped them, or loopd set them aside while other routes worked."""

    def __str__(self) -> str:
        zeros = f", of which {self.set_aside} counted as 0 (skipped or set aside)" if self.set_aside else ""
        return f"estimate {self.in_short} from {count(self.routes, 'task')}{zeros}"

    @property
    def in_short(self) -> str:
        return f"{self.driving_score:.0f} ({math.floor(self.low)} to {math.ceil(self.high)})"


class _Seen(NamedTuple):
    """What is known of the score at one place of the order."""

    least: float
    most: float
    expected: float | None


def estimate_of(state: RunState, agent: str) -> ScoreEstimate | None:
    """None if the agent has a final score or no first results yet, or if the run was not driven in a seeded order."""
    if state.order_seed is None or not is_under_way(state, agent):
        return None
    order, seeds, scores = rounds_of(state), state.header.seeds, state.scores[agent]
    places, tasks = len(order.places) * len(seeds), len(state.routes) * len(seeds)
    last_result = next((attempt.id for attempt in reversed(state.endings[agent]) if attempt.may_count), 0)
    seen: list[_Seen | None] = []
    set_aside = 0
    for seed, route in product(seeds, order.places):
        if route is None:
            seen.append(None)
        elif (score := scores.get((route, seed))) is not None:
            seen.append(_Seen(score, score, score))
        elif (task := Task(agent, route, seed)) in state.set_aside:
            # A resume drives a set-aside task again, so it may still get any score.
            is_skipped, tried = isinstance(state.set_aside[task], SkippedByUser), state.tasks[task]
            is_lost = is_skipped or bool(tried and tried[0].id < last_result)
            seen.append(_Seen(0, 0 if is_skipped else 100, 0 if is_lost else None))
            set_aside += is_lost
        else:
            break
    return _estimate(tuple(seen), set_aside, places, tasks, order.width if len(seeds) == 1 else None)


def is_under_way(state: RunState, agent: str) -> bool:
    """Whether some task of the agent may yet get a result."""
    steps = product(state.routes, state.header.seeds)
    return any(step not in state.scores[agent] and not state.is_final(Task(agent, *step)) for step in steps)


@lru_cache(maxsize=256)  # Views ask several times a second, and a prefix seldom grows.
def _estimate(
    seen: tuple[_Seen | None, ...], set_aside: int, places: int, tasks: int, width: int | None
) -> ScoreEstimate | None:
    if not (scores := [one.expected for one in seen if one and one.expected is not None]):
        return None
    from loopd.sampling.interval import interval  # It loads numpy, which most commands never need.

    least, most = ([one[side] if one else None for one in seen] for side in (0, 1))
    low, high = interval(least, places, tasks, width, most)
    return ScoreEstimate(min(max(fmean(scores), low), high), low, high, len(scores), set_aside)
