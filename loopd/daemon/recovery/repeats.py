"""What only several attempts can show. Each decision is a function of the fold, so a resume comes to the same one."""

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
    """For each task without a result, the attempt that its later attempts have shown to be the agent's own."""
    retried = (attempts for attempts in state.unresolved.values() if len(attempts) > 1)
    candidates = ([one for one in attempts if _is_of_the_same_model(state, one)] for attempts in retried)
    decisions = (_repeated_skip(state, attempts) or _repeated_shortage(state, attempts) for attempts in candidates)
    return [decision for decision in decisions if decision]


def _is_of_the_same_model(state: RunState, attempt: Attempt) -> bool:
    """A change does not void an `infra_fault`, nor an attempt that ended before the agent had a baseline."""
    route = state.routes[attempt.task.route]
    return not changes(state.baselines[attempt.task.agent], attempt.loaded, route.id, route.town)


def _repeated_skip(state: RunState, attempts: list[Attempt]) -> AttemptCounted | None:
    for first, again in _pairs([attempt for attempt in attempts if skipped_scenarios.is_void_for_a_skip(attempt)]):
        repeats = set(skipped_scenarios.skipped(first).values()) & set(skipped_scenarios.skipped(again).values())
        outcome = stated_cause(first.record).outcome if first.record else Outcome.VOID
        if repeats and outcome.counts and skipped_scenarios.is_explained(state, first):
            reason = f"the skip repeated in attempt {again.id}, and the evaluator itself counts such a route"
            return AttemptCounted(attempt=first.id, outcome=outcome, reason=reason)
    return None


def _repeated_shortage(state: RunState, attempts: list[Attempt]) -> AttemptCounted | None:
    """The scheduler gives a new model server to every attempt that follows a machine's error."""
    short = [one for one in attempts if one.ended and one.ended.cause == Cause.OUT_OF_MEMORY and not one.voided]
    for first, again in _pairs(short):
        memory = again.ended and again.ended.memory
        if memory and not memory.crowded and (passed := _passed_between(state, first, again)):
            reason = (
                f"attempt {again.id} ran out of memory too, on a new model server that nothing crowded "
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
    """Whether the two ended with one cause, and with the car at one spot."""
    a, b = one.ended, other.ended
    return bool(a and b and a.place and b.place and a.cause == b.cause and math.dist(a.place, b.place) <= SAME_PLACE)


def same_place_text(state: RunState, attempt: Attempt) -> str | None:
    """A sentence, if other attempts of the agent on this route failed just where this one did."""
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
    """The agent's latest results, for as long as they are all the same exception or crash."""
    streak: list[Attempt] = []
    for attempt in (one for one in reversed(state.endings[agent]) if one.may_count):
        if _crash(attempt) is None or (streak and _crash(attempt) != _crash(streak[0])):
            break
        streak.append(attempt)
    return streak[::-1]


def _crash(attempt: Attempt) -> str | None:
    """An exception's type and place, since its message may hold values that differ. Else its words, without numbers."""
    if not attempt.ended or attempt.ended.cause not in (Cause.AGENT_ERROR, Cause.AGENT_CRASHED):
        return None
    detail = attempt.ended.detail
    if place := PLACE.search(detail):
        return re.split(r"[: ]", detail)[0] + place[0]
    return re.sub(r"0x[0-9a-f]+|[\d.]+", "", detail)


def _end(attempt: Attempt) -> float:
    return attempt.ended.utc if attempt.ended else 0
