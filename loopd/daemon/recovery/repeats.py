"""Decisions that need several attempts. Each depends only on the run's state, so a resume makes the same ones."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator

from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.journal.events import AttemptCounted
from loopd.journal.state import Attempt, RunState
from loopd.judge.changes import changes
from loopd.judge.endings import stated_cause
from loopd.judge.machine_errors import PLACE
from loopd.results import skipped_scenarios
from loopd.text import some

SAME_PLACE = 5
"""Metres. Traffic differs from try to try, and the death of a process is seen a few ticks late."""


def counted_after_all(state: RunState) -> list[AttemptCounted]:
    """Find the uncounted attempts that should count, because a retry of the task ended in the same way."""
    retried = (attempts for attempts in state.unresolved.values() if len(attempts) > 1)
    candidates = ([one for one in attempts if _is_of_the_same_model(state, one)] for attempts in retried)
    decisions = (_repeated_skip(state, attempts) or _repeated_shortage(state, attempts) for attempts in candidates)
    return [decision for decision in decisions if decision]


def _is_of_the_same_model(state: RunState, attempt: Attempt) -> bool:
    """Whether the attempt loaded the agent's recorded files and settings.

    It may not have, because a change does not void an `infra_fault`, or an attempt that ended before any were recorded.
    """
    route = state.routes[attempt.task.route]
    return not changes(state.baselines[attempt.task.agent], attempt.loaded, route.id, route.town)


def _repeated_skip(state: RunState, attempts: list[Attempt]) -> AttemptCounted | None:
    for first, again in _pairs([attempt for attempt in attempts if skipped_scenarios.is_void_for_a_skip(attempt)]):
        repeats = set(skipped_scenarios.skipped(first).values()) & set(skipped_scenarios.skipped(again).values())
        outcome = stated_cause(first.record).outcome if first.record else Outcome.VOID
        if repeats and outcome.counts and skipped_scenarios.is_explained(state, first):
            reason = f"the scenario was not built in attempt {again.id} either, and the evaluator counts such a route"
            return AttemptCounted(attempt=first.id, outcome=outcome, reason=reason)
    return None


def _repeated_shortage(state: RunState, attempts: list[Attempt]) -> AttemptCounted | None:
    """The retry had a new model server, because the scheduler starts one after every machine error."""
    short = [one for one in attempts if one.ended and one.ended.cause == Cause.OUT_OF_MEMORY and not one.voided]
    for first, again in _pairs(short):
        memory = again.ended and again.ended.memory
        if memory and not memory.crowded and (passed := _passed_between(state, first, again)):
            reason = (
                f"attempt {again.id} also ran out of memory, on a new model server and not because of other processes "
                f"({memory.text}), and route {passed.task.route} passed on that slot in between"
            )
            return AttemptCounted(attempt=first.id, outcome=Outcome.AGENT_FAULT, reason=reason)
    return None


def _pairs(attempts: list[Attempt]) -> Iterator[tuple[Attempt, Attempt]]:
    return ((first, again) for index, first in enumerate(attempts) for again in attempts[index + 1 :])


def _passed_between(state: RunState, first: Attempt, again: Attempt) -> Attempt | None:
    endings = state.endings[again.task.agent]
    since, until = (bisect_left(endings, _end(attempt), key=_end) for attempt in (first, again))
    for other in endings[since : until + 1]:
        before_it = other.started.slot == again.started.slot and other.id < again.id
        if before_it and other.task.route != again.task.route and other.outcome is Outcome.SCORED:
            return other
    return None


def same_place(one: Attempt, other: Attempt) -> bool:
    """Whether both attempts ended with the same cause, and with the car at the same place."""
    a, b = one.ended, other.ended
    return bool(a and b and a.place and b.place and a.cause == b.cause and math.dist(a.place, b.place) <= SAME_PLACE)


def same_place_text(state: RunState, attempt: Attempt) -> str | None:
    """A sentence for the user, if other attempts of the agent on this route failed at the same place."""
    if not attempt.ended or not attempt.ended.place or attempt.outcome is not Outcome.INFRA_FAULT:
        return None
    on_route = state.on_route(attempt.task.agent, attempt.task.route)
    ticks = [other.ended.ticks for other in on_route if other.ended and same_place(other, attempt)]
    if len(ticks) < 2:
        return None
    (x, y), at = attempt.ended.place, some(sorted(set(ticks)))
    return (
        f"route {attempt.task.route} ended {len(ticks)} times with {attempt.ended.cause} at the same place, "
        f"({x:.0f}, {y:.0f}), at tick {at}"
    )


def same_crash_in_a_row(state: RunState, agent: str) -> list[Attempt]:
    """The agent's latest consecutive results that all ended with the same exception or crash."""
    streak: list[Attempt] = []
    for attempt in (one for one in reversed(state.endings[agent]) if one.may_count):
        if _crash(attempt) is None or (streak and _crash(attempt) != _crash(streak[0])):
            break
        streak.append(attempt)
    return streak[::-1]


def _crash(attempt: Attempt) -> str | None:
    """A key that is equal for repeats of a crash.

    It is the exception's type and location, because the message may contain values that vary. Without a location, it is
    the message with its numbers removed.
    """
    if not attempt.ended or attempt.ended.cause not in (Cause.AGENT_ERROR, Cause.AGENT_CRASHED):
        return None
    detail = attempt.ended.detail
    if place := PLACE.search(detail):
        return re.split(r"[: ]", detail)[0] + place[0]
    return re.sub(r"0x[0-9a-f]+|[\d.]+", "", detail)


def _end(attempt: Attempt) -> float:
    return attempt.ended.utc if attempt.ended else 0
