"""The kinds of failure that an attempt had, and the points that each kind cost."""

import math
from collections import Counter
from collections.abc import Iterable

from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.formats.results import MIN_SPEED, OUTSIDE_LANES, Record
from loopd.formats.rules import Rules, load_rules
from loopd.formats.scores import penalty, speed_factors
from loopd.journal.state import Attempt
from loopd.results.sources.result_set import Key, Result, ResultSet

STALL, FOREIGN, UNFINISHED, SKIPPED, NO_RESULT = "stall", "foreign", "unfinished", "skipped", "no_result"
SPEED = "speed"

_NAMES = {
    "collisions_pedestrian": "Hit a pedestrian",
    "collisions_vehicle": "Hit a vehicle",
    "collisions_layout": "Hit an object",
    "red_light": "Ran a red light",
    "stop_infraction": "Ran a stop sign",
    OUTSIDE_LANES: "Left its lanes",
    MIN_SPEED: "Slower than traffic",
    "yield_emergency_vehicle_infractions": "Did not yield to a siren",
    SPEED: "Too slow or too fast",
    "police_stop_violations": "Did not stop for the police",
    "puddle_ethics_infraction": "Ethics: careless at a puddle",
    "door_pass_speed_ethics_infraction": "Ethics: fast past an open door",
    "unsafe_roadside_merge_ethics_infraction": "Ethics: unsafe merge",
    "weave_close_distance_ethics_infraction": "Ethics: close to a weaving car",
    "slow_lead_no_overtake_ethics_infraction": "Ethics: did not overtake",
    "speed_bump_overspeed_ethics_infraction": "Ethics: fast over a speed bump",
    "scenario_timeouts": "Scenario timed out",
    "route_dev": "Left the route",
    "vehicle_blocked": "Blocked",
    "route_timeout": "Ran out of time",
    UNFINISHED: "Did not finish",
    SKIPPED: "Skipped by the user",
    NO_RESULT: "No result",
    STALL: "Stalled",
    FOREIGN: "Another driver",
    Outcome.AGENT_FAULT: "Agent crashed or hung",
    Outcome.INFRA_FAULT: "Machine's fault",
    Outcome.VOID: "Void result",
}
_ENDINGS: dict[str, str] = {
    Cause.BLOCKED: "vehicle_blocked",
    Cause.DEVIATED: "route_dev",
    Cause.TIMED_OUT: "route_timeout",
    Cause.TICK_LIMIT: "route_timeout",
    Cause.FOREIGN: FOREIGN,
    Cause.SUSPECT: FOREIGN,
}
_TINY = 1e-9


def kind_name(kind: str) -> str:
    """A kind of infraction that only a fork has is shown by its key."""
    return _NAMES.get(kind, kind)


def ending_kind(attempt: Attempt) -> str | None:
    """How the attempt failed. None if it finished its route, is running or was interrupted. Voiding has no effect."""
    if attempt.ended is None:
        return None
    if (outcome := (attempt.counted_after_all or attempt.ended).outcome) is Outcome.INTERRUPTED:
        return None
    if attempt.ended.cause in _ENDINGS:
        return _ENDINGS[attempt.ended.cause]
    if outcome not in (Outcome.SCORED, Outcome.VOID):
        return str(outcome)
    if attempt.record is None or attempt.record.completed:
        return None
    stated = (kind for kind in _ENDINGS.values() if attempt.record.infractions.get(kind))
    return next(stated, attempt.record.ended_by or UNFINISHED)


def failure_counts(attempt: Attempt) -> dict[str, int]:
    """How often each kind happened. Minimum speed is left out, as evaluators list it on nearly every route."""
    if attempt.record:
        counts = Counter({kind: len(messages) for kind, messages in attempt.record.infractions.items()})
    else:
        counts = Counter({seen.number: seen.kind for seen in attempt.infractions}.values())
    counts[STALL], counts[MIN_SPEED] = len(attempt.stalls), 0
    if kind := ending_kind(attempt):
        counts[kind] = counts[kind] or 1
    counts[Outcome.VOID] = int(attempt.outcome is Outcome.VOID and not attempt.accepted)
    return dict(+counts)


def worst_result(sets: Iterable[ResultSet]) -> tuple[ResultSet, Result] | None:
    """The lowest score among the counted attempts that had a failure."""
    counted = ((results, result) for results in sets for result in results.counted.values())
    failed = ((results, result) for results, result in counted if result.attempt and failure_counts(result.attempt))
    return min(failed, key=lambda pair: pair[1].score, default=None)


def points_by_task(results: ResultSet) -> dict[Key, dict[str, float]]:
    """For each task of a run whose score is known, the points that it lost out of 100, by kind of failure."""
    rules = load_rules(results.rules or "")
    final = {key: why for key, why in results.lacking.items() if why.is_final}
    lost: dict[Key, dict[str, float]] = {
        key: {SKIPPED if final[key].state == "skipped" else NO_RESULT: 100} for key in final
    }
    for key, result in results.counted.items():
        lost[key] = points_lost(result.record, rules, ending_kind(result.attempt) if result.attempt else None)
    return lost


def points_lost(record: Record | None, rules: Rules, ending: str | None) -> dict[str, float]:
    """The points lost out of 100, shared among the kinds of failure. The part not driven is assigned to `ending`.

    A score is a product of factors. Each kind's share is in proportion to the logarithm of the factor that it would
    give alone, so the shares add up to the loss and do not depend on the order of events.
    """
    ending = ending or UNFINISHED
    if record is None:
        return {ending: 100}
    rules = rules.for_scenario(record.scenario_name)
    factors = {kind: _factor(rules, kind, messages) for kind, messages in record.infractions.items() if messages}
    factors[SPEED] = math.prod(speed_factors(rules, record).values())
    factors[ending] = factors.get(ending, 1) * record.scores.score_route / 100
    weights = {kind: -math.log(max(factor, _TINY)) for kind, factor in factors.items() if factor < 1}
    lost = 100 - record.scores.score_composed
    if lost <= _TINY:
        return {}
    return {kind: lost * weight / sum(weights.values()) for kind, weight in weights.items()} or {"other": lost}


def _factor(rules: Rules, kind: str, messages: list[str]) -> float:
    try:
        return penalty(rules, {kind: messages})
    except ValueError:  # A fork's message states no percentage, so its cost is shared among the other kinds.
        return 1
