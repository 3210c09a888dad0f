"""Tells a scenario that cannot be built on its route from a broken installation."""

from loopd.contract.causes import Cause
from loopd.journal.facts import ScenariosBuilt
from loopd.journal.state import Attempt, RunState

KNOWN_TO_FAIL = frozenset({"InterurbanActorFlow", "InterurbanAdvancedActorFlow"})
"""These types' map queries always fail on some official routes, and the stock evaluator still counts those routes."""


def skipped(attempt: Attempt) -> dict[str, str]:
    """The type of each scenario that the evaluator did not build, by the scenario's name."""
    return {
        name: kind for built in attempt.stated(ScenariosBuilt) for name, kind in built.types_of(built.missing).items()
    }


def is_void_for_a_skip(attempt: Attempt) -> bool:
    return bool(attempt.ended and attempt.ended.cause == Cause.SCENARIOS_SKIPPED and not attempt.voided)


def is_explained(state: RunState, attempt: Attempt) -> bool:
    """Whether each scenario type that was not built is known to fail, or was built on another route."""
    doubtful = set(skipped(attempt).values()) - KNOWN_TO_FAIL
    return all(any(route != attempt.task.route for route in state.built.get(kind, ())) for kind in doubtful)


def any_was_built(state: RunState) -> bool:
    return bool(state.built)
