"""Infractions, counted and as the rates that each benchmark's evaluator prints."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from loopd.formats.results import OUTSIDE_LANES, Record, ResultsFile
from loopd.formats.rules import Rules
from loopd.results.sources.result_set import ResultSet

_METRES = re.compile(r"about (\d{1,12}(?:\.\d*)?) meters")


@dataclass(frozen=True)
class Infraction:
    count: int
    rate: float
    """Under 2.x, the count per km driven, or the total km for driving outside the lanes.

    Under 1.0, the sum of the routes' rates.
    """


def infractions(records: Sequence[Record], rules: Rules) -> dict[str, Infraction]:
    rate = _summed_rates if rules.record.dialect == "1.0" else overall_rate
    return {kind: Infraction(_count(records, kind), rate(records, kind)) for kind in rules.record.infractions}


def rate_remarks(results: ResultSet, rules: Rules) -> list[str]:
    if rules.record.dialect == "1.0" and any(map(_states_a_hundredth, results.files.values())):
        return [
            "the file states a hundredth of each infraction rate, as early Leaderboard 1.0 evaluators took the "
            "completion in percent for a fraction"
        ]
    return []


def _states_a_hundredth(file: ResultsFile) -> bool:
    stated = file.stated_rates if isinstance(file.stated_rates, dict) else {}
    pairs = [(rate, _summed_rates(file.records, kind)) for kind, rate in stated.items() if isinstance(rate, float)]
    return any(ours for _, ours in pairs) and all(math.isclose(rate, ours / 100, abs_tol=1e-3) for rate, ours in pairs)


def _count(records: Sequence[Record], kind: str) -> int:
    return sum(len(record.infractions.get(kind, ())) for record in records)


def km_driven(records: Sequence[Record]) -> float:
    return max(sum(record.meta.route_length * record.scores.score_route / 100 for record in records) / 1000, 0.001)


def overall_rate(records: Sequence[Record], kind: str) -> float:
    if kind == OUTSIDE_LANES:
        messages = " ".join(message for record in records for message in record.infractions.get(kind, ()))
        return sum(map(float, _METRES.findall(messages))) / 1000
    return _count(records, kind) / km_driven(records)


def _summed_rates(records: Sequence[Record], kind: str) -> float:
    return sum(_count([record], kind) / km_driven([record]) for record in records if record.scores.score_route > 0)
