"""One route's score, from its completion and the official infraction messages."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from loopd.formats.results import MIN_SPEED, OUTSIDE_LANES, Record
from loopd.formats.rules import Rules

Infractions = Mapping[str, Sequence[str]]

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
    factor = penalty(rules, messages)
    scores = {"score_route": completion, "score_penalty": factor, "score_composed": max(completion * factor, 0)}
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
