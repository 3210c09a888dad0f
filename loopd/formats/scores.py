"""One route's score, from its completion and the official infraction messages."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from loopd.formats.results import MIN_SPEED, OUTSIDE_LANES, Record
from loopd.formats.rules import Rules, further_factors

Infractions = Mapping[str, Sequence[str]]

PENALTY = "score_penalty"

_ROUNDING = 1e-6  # of a factor in a record
_PERCENTAGE = re.compile(r"(?<![\d.])(-?\d{1,15}(?:\.\d*)?(?:e[-+]?\d{1,2})?) ?%")


def stated_percentage(message: str) -> float:
    """The percentage in a message about minimum speed or driving outside the lanes."""
    found = _PERCENTAGE.search(message)
    if not found:
        raise ValueError(f"the message {message[:120]!r} states no percentage")
    return float(found[1])


def penalty(rules: Rules, infractions: Infractions) -> float:
    """The factor, from 0 to 1, that multiplies a route's completion."""
    cost = rules.penalty
    costs = [each for kind, each in cost.each.items() for _ in infractions.get(kind, ())]
    slow_parts = infractions.get(MIN_SPEED, ()) if cost.min_speed else ()
    slowness = [cost.min_speed * max(1 - stated_percentage(message) / 100, 0) for message in slow_parts]
    in_lane = math.prod(1 - stated_percentage(message) / 100 for message in infractions.get(OUTSIDE_LANES, ()))
    if cost.formula == "reciprocal":
        return in_lane / (1 + sum(costs) + sum(slowness))
    return float(in_lane * math.prod(costs) * math.prod(1 - part for part in slowness))


def factors(rules: Rules, infractions: Infractions) -> dict[str, float]:
    """The parts of the penalty, by their fields in a record's `scores`. Most rule sets have only one."""
    field_of = {kind: field for field, further in rules.penalty.further.items() for kind in further.kinds}
    return {
        field: penalty(
            rules, {kind: said for kind, said in infractions.items() if field_of.get(kind, PENALTY) == field}
        )
        for field in (PENALTY, *rules.penalty.further)
    }


def stated_factors(record: Record) -> dict[str, float]:
    """The factors by which the record says its completion is multiplied, by field."""
    extra = record.scores.model_extra or {}
    further = {field: extra[field] for field in further_factors() if _is_number(extra.get(field))}
    return {PENALTY: record.scores.score_penalty} | further


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) <= 1e12  # the bound of a record's other numbers


def stated_penalty(record: Record) -> float:
    return math.prod(stated_factors(record).values())


def speed_factors(rules: Rules, record: Record) -> dict[str, float]:
    """For each field that has a speed factor, the part of its stated value that its infractions do not explain.

    The record lacks the speeds, so the factor cannot be recomputed. It is limited to what the speed messages allow.
    """
    found, messages = {}, record.infractions.get(MIN_SPEED, ())
    for field, further in rules.penalty.further.items():
        if further.speed and messages:
            listed = penalty(rules, {kind: record.infractions.get(kind, ()) for kind in further.kinds})
            stated = stated_factors(record).get(field, listed)
            measured = sum(further.speed.unmeasured not in message for message in messages) / len(messages)
            if listed and stated < listed - _ROUNDING:
                found[field] = max(stated / listed, 1 - (1 - further.speed.least) * measured)
    return found


def recomputed_factors(rules: Rules, record: Record) -> dict[str, float]:
    """What `stated_factors` should be under these rules."""
    rules = rules.for_scenario(record.scenario_name)
    speed = speed_factors(rules, record)
    return {field: factor * speed.get(field, 1) for field, factor in factors(rules, record.infractions).items()}


def further_values(records: Sequence[Record], planned: int) -> dict[str, list[float]]:
    """For each further factor that the records state, the values that the evaluator averages."""
    values = {}
    for field, further in further_factors().items():
        stated = [(each[field], record.meta) for record in records if field in (each := stated_factors(record))]
        if stated and further.mean_where:
            values[field] = [value for value, meta in stated if getattr(meta, further.mean_where, False)] or [1]
        elif stated:
            values[field] = [value for value, _ in stated] + [0] * (planned - len(stated))
    return values


def make_record(
    rules: Rules,
    *,
    route_id: str,
    completion: float,
    infractions: Infractions,
    failure: str | None,
    route_length: float,
    duration_game: float,
    duration_system: float,
) -> Record:
    """The record that this benchmark's evaluator would write. `completion` runs from 0 to 100."""
    foreign = [kind for kind, messages in infractions.items() if messages and kind not in rules.record.infractions]
    if foreign:
        raise ValueError(f"{rules.name} has no infraction {foreign[0]!r}")
    messages = {kind: list(infractions.get(kind, ())) for kind in rules.record.infractions}
    composed = max(completion * penalty(rules, messages), 0)
    scores = {"score_route": completion, **factors(rules, messages), "score_composed": composed}
    meta = {"route_length": route_length, "duration_game": duration_game, "duration_system": duration_system}
    fields: dict[str, Any] = {
        "index": 0,
        "route_id": f"RouteScenario_{route_id}",
        "status": "Completed" if completion >= 100 else f"Failed - {failure}" if failure else "Failed",
        "infractions": messages,
        "scores": scores,
        "meta": meta,
    }
    return Record.model_validate(fields if rules.record.dialect == "1.0" else _in_dialect_2(fields))


def _in_dialect_2(fields: dict[str, Any]) -> dict[str, Any]:
    total = sum(map(len, fields["infractions"].values()))
    return fields | {
        "route_id": f"{fields['route_id']}_rep0",
        "status": "Perfect" if fields["status"] == "Completed" and not total else fields["status"],
        "num_infractions": total,
        "scores": {name: round(value, 6) for name, value in fields["scores"].items()},
        "meta": {name: round(value, 3) for name, value in fields["meta"].items()},
    }
