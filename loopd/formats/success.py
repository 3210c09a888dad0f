"""When a route is a success. Bench2Drive and Fail2Drive each have a rule, and the Leaderboards have none."""

from enum import StrEnum

from loopd.formats.benchmarks import KnownSet
from loopd.formats.results import MIN_SPEED, OUTSIDE_LANES, Record


class SuccessRule(StrEnum):
    BENCH2DRIVE = "bench2drive"
    FAIL2DRIVE = "fail2drive"
    NO_PENALTY = "no_penalty"

    def met_by(self, record: Record | None) -> bool:
        if record is None or not record.completed:
            return False
        if self is SuccessRule.NO_PENALTY:
            return record.scores.score_penalty >= 1
        forgiven = (MIN_SPEED, OUTSIDE_LANES) if self is SuccessRule.FAIL2DRIVE else (MIN_SPEED,)
        return not any(messages for kind, messages in record.infractions.items() if kind not in forgiven)


def success_rule(known: KnownSet | None, under_bench2drive: bool) -> SuccessRule:
    """Bench2Drive's success rule ignores slow driving because its score does too, so it applies only under that
    benchmark's rules."""
    if known and known.benchmark == "fail2drive":
        return SuccessRule.FAIL2DRIVE
    return SuccessRule.BENCH2DRIVE if under_bench2drive else SuccessRule.NO_PENALTY
