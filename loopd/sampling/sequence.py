"""A run's order of routes and seeds, which is the same for every agent."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from loopd.journal.events import RunStarted
from loopd.journal.state import RunState
from loopd.sampling.order import Rounds, kind, rounds, shared_paths

Step = tuple[str, int]
"""A route and a seed."""

LONGEST_FIRST = 5
"""The last 1/LONGEST_FIRST of the last pass is driven longest first, so that the slots finish together.

With fewer routes than this, which are too few to estimate a score from, that applies to the whole last pass.
"""


def rounds_of(state: RunState) -> Rounds:
    """The rounds depend on the set of routes, not on when each was added. So they stay fair when a run is extended."""
    return _rounds(tuple((route.id, kind(route)) for route in state.routes.values()), state.order_seed or 0)


@lru_cache(maxsize=4)
def _rounds(kinds: tuple[tuple[str, str], ...], seed: int) -> Rounds:
    return rounds(dict(kinds), seed)


def steps(state: RunState) -> list[Step]:
    """The order of the steps: one pass over the routes for each seed.

    When a race is extended, its test has already used the started routes, so they stay first in the order.
    """
    routes = rounds_of(state).routes
    fair = [(route, seed) for seed in state.header.seeds for route in routes]
    kept = state.extensions[-1].raced if state.race and state.extensions else []
    return list(dict.fromkeys([*kept, *fair]))


def same_drives(header: RunStarted) -> dict[str, str]:
    """The path of each route that is the same drive as another."""
    return {} if header.runs_scenarios else shared_paths(header.routes)


def once_for_each_drive(order: Iterable[Step], paths: Mapping[str, str]) -> list[bool]:
    """For each step, whether it is the first with its path and seed."""
    first: dict[tuple[bool, str, int], str] = {}
    return [first.setdefault((route in paths, paths.get(route, route), seed), route) == route for route, seed in order]


def begun(state: RunState) -> list[Step]:
    """The steps that some agent has begun, in order."""
    started = {(attempt.task.route, attempt.task.seed) for attempt in state.attempts.values()}
    return [step for step in steps(state) if step in started]


def turns(state: RunState) -> dict[Step, int]:
    return turns_of(steps(state), len(state.routes))


def turns_of(order: list[Step], routes: int) -> dict[Step, int]:
    """The turn in which each step is driven. The last steps share one turn, within which the longest goes first."""
    last = len(order) - (routes // LONGEST_FIRST or routes)
    return {step: min(place, last) for place, step in enumerate(order)}
