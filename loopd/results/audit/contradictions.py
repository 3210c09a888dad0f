"""Finds contradictions within one record, which no evaluator could have written under any rule set."""

from collections.abc import Iterator

from loopd.contract.causes import Cause
from loopd.formats.results import NEVER_STARTED, Record
from loopd.formats.scores import stated_factors, stated_penalty
from loopd.judge.endings import stated_cause

_ROUNDING = 1e-3
_FASTEST = 70  # m/s, beyond any car in CARLA
_HEAD_START = 10  # metres that completion may credit to a car that has not moved

# An ending that the rules impose is both the reason in the status and an infraction.
_ENDINGS = {Cause.DEVIATED: "route_dev", Cause.BLOCKED: "vehicle_blocked", Cause.TIMED_OUT: "route_timeout"}


def contradictions(record: Record) -> list[str]:
    return [*_scores(record), *_status(record), *_durations(record)]


def _scores(record: Record) -> Iterator[str]:
    scores, factors = record.scores, stated_factors(record)
    for name, value in ({"score_route": scores.score_route} | factors).items():
        most = 1 if name in factors else 100
        if not 0 <= value <= most + _ROUNDING:
            yield f"{name} is {value:g}, outside 0 to {most}"
    product = max(scores.score_route * stated_penalty(record), 0)
    if abs(scores.score_composed - product) > _ROUNDING:
        yield f"score_composed is {scores.score_composed:g}, but score_route × {' × '.join(factors)} is {product:g}"
    listed = sum(map(len, record.infractions.values()))
    if record.num_infractions not in (None, listed):
        yield f"num_infractions is {record.num_infractions}, but {listed} are listed"


def _status(record: Record) -> Iterator[str]:
    says, completion = f"the status is {record.status!r}", record.scores.score_route
    stated = stated_cause(record)
    endings = [cause for cause, kind in _ENDINGS.items() if record.infractions.get(kind)]
    if not record.completed and record.status != "Started" and not record.status.startswith("Failed"):
        yield f"{says}, which no evaluator writes"
    elif record.completed != (completion >= 100) or (record.failure in NEVER_STARTED and completion > 0):
        yield f"{says}, but score_route is {completion:g}"
    elif record.status == "Perfect" and any(record.infractions.values()):
        yield f"{says}, but infractions are listed"
    elif stated in _ENDINGS and stated not in endings:
        yield f"{says}, but {_ENDINGS[stated]} is empty"
    elif not record.completed and endings and stated not in endings:
        yield f"{says}, but {_ENDINGS[endings[0]]} is listed, so the status should give that as the reason"


def _durations(record: Record) -> Iterator[str]:
    meta = record.meta
    driven = meta.route_length * record.scores.score_route / 100
    if min(meta.route_length, meta.duration_game, meta.duration_system) < 0:
        yield "a length or duration is negative"
    elif driven > _HEAD_START + _FASTEST * meta.duration_game or (record.completed and not meta.duration_game):
        yield f"{driven:.0f} m were driven in {meta.duration_game:g} s of game time"
    elif meta.duration_game >= 1 and meta.has_wall_time and not meta.duration_system:
        yield f"{meta.duration_game:g} s of game time took no wall time"
