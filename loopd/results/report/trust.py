"""How an agent's scores came about: who drove, what was retried or voided, and where the time went."""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from loopd.contract.words import Outcome
from loopd.journal.state import Attempt
from loopd.journal.values import Driver, StallKind
from loopd.journal.waits import WAITS, shown_as
from loopd.results.sources.result_set import Key, ResultSet
from loopd.schedule import wall_seconds

_WAITING = [shown.spent_on for shown in WAITS.values() if shown.spent_on]


@dataclass(frozen=True)
class Trust:
    drivers: dict[Driver, int]
    """The verdicts on the counted results."""
    outcomes: dict[Outcome, int]
    """The outcomes of all attempts. Results files have none."""
    retries: int
    accepted: int
    stalls: dict[StallKind, int]
    wall_seconds: dict[str, float]
    """Wall time by what it was spent on, summed over the slots."""
    missing: list[Key]
    skipped: dict[str, list[Key]]
    """The missing tasks that the user skipped, by the reason given."""


def trust(results: ResultSet) -> Trust:
    drivers = Counter(result.driver for result in results.counted.values())
    outcomes = Counter(attempt.outcome for attempt in results.attempts)
    stalls = Counter(stall.kind for attempt in results.attempts for stall in attempt.stalls.values())
    return Trust(
        drivers={verdict: drivers[verdict] for verdict in get_args(Driver)},
        outcomes={outcome: outcomes[outcome] for outcome in Outcome},
        retries=sum(attempt.started.number > 1 for attempt in results.attempts),
        accepted=sum(attempt.accepted is not None for attempt in results.attempts),
        stalls={kind: stalls[kind] for kind in get_args(StallKind)},
        wall_seconds=_wall_time(results),
        missing=results.missing,
        skipped=results.skipped_by_reason,
    )


def _wall_time(results: ResultSet) -> dict[str, float]:
    if results.run is None:
        return {"driving": sum(record.meta.duration_system for record in results.records)}
    spent = dict.fromkeys(["driving", "stalled", *_WAITING, "other", "attempts that did not count"], 0.0)
    counted = {result.attempt.id for result in results.counted.values() if result.attempt}
    for attempt in results.attempts:
        parts = _parts(attempt) if attempt.id in counted else {"attempts that did not count": wall_seconds(attempt)}
        for part, seconds in parts.items():
            spent[part] += seconds
    return spent


def _parts(attempt: Attempt) -> dict[str, float]:
    """Split an attempt's wall time by activity. Where waits overlap, the time goes to the wait that began first."""
    parts = dict.fromkeys(_WAITING, 0.0)
    reached = attempt.started.utc
    for wait in sorted(attempt.waits, key=lambda wait: wait.began.utc):
        if wait.ended and (part := shown_as(wait.began.what).spent_on) and wait.ended.utc > reached:
            parts[part] += wait.ended.utc - max(wait.began.utc, reached)
            reached = wait.ended.utc
    driven = attempt.record.meta.duration_system if attempt.record else 0
    stalled = min(sum(stall.wall_seconds for stall in attempt.stalls.values()), driven)
    other = max(wall_seconds(attempt) - driven - sum(parts.values()), 0)
    return parts | {"driving": driven - stalled, "stalled": stalled, "other": other}
