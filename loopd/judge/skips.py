"""Telling a scenario that cannot be built on its route from a set-up that is broken."""

import re

from loopd.contract.causes import Cause
from loopd.contract.words import StampKind
from loopd.journal.state import Attempt, RunState

KNOWN_TO_FAIL = frozenset({"InterurbanActorFlow", "InterurbanAdvancedActorFlow"})
"""On some official routes their queries of the map fail every time, and the stock evaluator counts those routes."""


def skipped(attempt: Attempt) -> dict[str, str]:
    """The type of each scenario that the evaluator skipped, by its name."""
    return _scenarios(attempt, "missing")


def is_void_for_a_skip(attempt: Attempt) -> bool:
    return bool(attempt.ended and attempt.ended.cause == Cause.SCENARIOS_SKIPPED and not attempt.voided)


def is_explained(state: RunState, attempt: Attempt) -> bool:
    """Whether each type that it skipped is known to fail, or was built on another route."""
    doubtful = set(skipped(attempt).values()) - KNOWN_TO_FAIL
    for other in state.attempts.values():
        if not doubtful:
            break
        if other.task.route != attempt.task.route:
            doubtful -= set(_scenarios(other, "ran").values())
    return not doubtful


def any_was_built(state: RunState) -> bool:
    return any(_scenarios(attempt, "ran") for attempt in state.attempts.values())


def _scenarios(attempt: Attempt, key: str) -> dict[str, str]:
    """The first release logged no types. Official routes name a scenario after its type, with a number."""
    return {
        name: note.data.get("types", {}).get(name) or re.sub(r"_\d+$", "", name)
        for note in attempt.notes
        if note.topic == StampKind.SCENARIOS
        for name in note.data.get(key, ())
    }
