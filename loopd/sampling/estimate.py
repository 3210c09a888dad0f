"""An agent's final driving score, as estimated from the unbroken prefix of the order."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from statistics import fmean

from loopd.journal.state import RunState
from loopd.journal.values import Task
from loopd.sampling.sequence import rounds_of


@dataclass(frozen=True, slots=True)
class ScoreEstimate:
    """A forecast of the final driving score, and not a result."""

    driving_score: float
    low: float
    high: float
    """With `low`, a 95% interval that holds however often it is looked at."""
    routes: int
    """The tasks that it rests on: those up to the first in the order that has no result yet."""
    set_aside: int
    """How many of these were set aside. They enter as 0, as in the official figure."""


def estimate_of(state: RunState, agent: str) -> ScoreEstimate | None:
    """None for an agent with no prefix or with every result, and for a run that was not driven in a seeded order."""
    if state.order_seed is None:
        return None
    order, seeds = rounds_of(state), state.header.seeds
    places, tasks = len(order.places) * len(seeds), len(state.routes) * len(seeds)
    seen: list[float | None] = []
    set_aside = 0
    for seed, route in product(seeds, order.places):
        score = None
        if route is not None and (score := state.scores[agent].get((route, seed))) is None:
            if Task(agent, route, seed) not in state.set_aside:
                break
            score, set_aside = 0, set_aside + 1
        seen.append(score)
    if len(seen) == places and not set_aside:
        return None
    return _estimate(tuple(seen), set_aside, places, tasks, order.width if len(seeds) == 1 else None)


@lru_cache(maxsize=256)  # Views ask several times a second, and a prefix seldom grows.
def _estimate(
    seen: tuple[float | None, ...], set_aside: int, places: int, tasks: int, width: int | None
) -> ScoreEstimate | None:
    if not (scores := [score for score in seen if score is not None]):
        return None
    from loopd.sampling.interval import interval  # It loads numpy, which most commands never need.

    low, high = interval(seen, places, tasks, width)
    return ScoreEstimate(min(max(fmean(scores), low), high), low, high, len(scores), set_aside)
