"""Finds which dependency made an attempt fail, and whether it has worked before. Everything comes from the log."""

from itertools import takewhile
from typing import Literal, NamedTuple

from loopd.contract.causes import Cause
from loopd.contract.words import Wait
from loopd.daemon.recovery.repeats import same_place
from loopd.journal.state import Attempt, RunState
from loopd.results import skipped_scenarios

_OF_THE_MACHINE = (Cause.DISK_FULL, Cause.FILE_SYSTEM_LOST, Cause.GPU_LOST, Cause.ENDPOINT_FAILED)


class Dependency(NamedTuple):
    """Something that many tasks need, and that can be out of order for a while."""

    kind: Literal["launch", "town", "load", "drive"]
    name: str = ""
    """The name of the town or the agent."""

    def __str__(self) -> str:
        doing = {"launch": "launching a simulator", "town": "loading", "load": "starting", "drive": "driving with"}
        return f"{doing[self.kind]} {self.name}".strip()


LAUNCH = Dependency("launch")


def needed_for(agent: str, town: str) -> tuple[Dependency, Dependency, Dependency]:
    """The dependencies of an attempt, in the order in which it needs them."""
    return Dependency("town", town), Dependency("load", agent), Dependency("drive", agent)


def passed_by(state: RunState, attempt: Attempt) -> tuple[Dependency, ...]:
    needed = needed_for(attempt.task.agent, _town(state, attempt))
    counted = attempt.ended and attempt.ended.outcome.counts  # It worked, even if `loopd void` voids it later.
    return needed if counted else needed[:2] if attempt.has_driven else ()


def failed_dependency(state: RunState, attempt: Attempt) -> Dependency:
    assert attempt.ended
    town, load, drive = needed_for(attempt.task.agent, _town(state, attempt))
    cause = Cause(attempt.ended.cause)
    if attempt.has_driven:
        return drive
    if cause.restart == "simulator":
        return town if attempt.ended.phase == Wait.WORLD_LOAD else drive
    return load if cause.restart == "model" or cause in (Cause.CONNECT_TIMEOUT, Cause.NOT_STARTED) else drive


def is_plainly_shared(dependency: Dependency, attempt: Attempt) -> bool:
    """Whether one failure is enough to suspect the dependency. A failure during a drive may be due to the route."""
    return dependency.kind != "drive" or bool(attempt.ended and attempt.ended.cause in _OF_THE_MACHINE)


def has_worked(state: RunState, dependency: Dependency, slot: int) -> bool:
    """Whether the dependency has ever worked in this run. Launches are tracked per slot, as GPUs may differ."""
    if dependency == LAUNCH:
        return any(attempt.started.slot == slot for attempt in state.attempts.values())
    return any(dependency in passed_by(state, attempt) for attempt in state.attempts.values())


def has_worked_since(state: RunState, dependency: Dependency, utc: float) -> bool:
    begun = takewhile(lambda attempt: attempt.started.utc >= utc, reversed(state.attempts.values()))
    return any(dependency in passed_by(state, attempt) for attempt in begun)


def good_towns(state: RunState) -> set[str]:
    return {state.routes[route].town for route in {route for scores in state.scores.values() for route, _ in scores}}


def is_the_towns_own(state: RunState, attempt: Attempt) -> bool:
    """The simulator failed in a town that has given no result, although another town has."""
    assert attempt.ended
    good = good_towns(state)
    return Cause(attempt.ended.cause).restart == "simulator" and bool(good) and _town(state, attempt) not in good


def is_the_routes_own(state: RunState, attempt: Attempt) -> bool:
    """Whether the route is the cause: it failed with the same cause before.

    The earlier failure must be at the same place, or another route must have passed on this slot since then.
    """
    assert attempt.ended
    task, slot, cause = attempt.task, attempt.started.slot, attempt.ended.cause
    if skipped_scenarios.is_void_for_a_skip(attempt):
        return skipped_scenarios.any_was_built(state) or skipped_scenarios.is_explained(state, attempt)
    if state.counted(task):  # This failure repeated an earlier one, which therefore counts as the result.
        return True
    on_route = [other for other in state.on_route(task.agent, task.route) if other is not attempt]
    kin = [other for other in on_route if other.task == task] if any(one.may_count for one in on_route) else on_route
    alike = [other for other in kin if other.ended and other.ended.cause == cause]
    results = (one for one in reversed(state.endings[task.agent]) if one.may_count and one.started.slot == slot)
    passed = next((one.started.utc for one in results), 0)
    return any((other.ended and other.ended.utc <= passed) or same_place(other, attempt) for other in alike)


def _town(state: RunState, attempt: Attempt) -> str:
    return state.routes[attempt.task.route].town
