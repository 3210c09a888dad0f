"""Whether an attempt's trace, its logged infractions and its record describe the same drive."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loopd.contract.lines import Tick
from loopd.formats.results import OUTSIDE_LANES, Record
from loopd.formats.rules import Rules
from loopd.formats.scores import stated_percentage
from loopd.journal.state import Attempt
from loopd.journal.trace import TRACE, read_trace
from loopd.journal.values import DriverVerdict
from loopd.judge.driver import FALLBACK, DriverJudge
from loopd.results.failures.current import was_cut_off
from loopd.results.reruns import scorable
from loopd.text import count

_ROUNDING = 0.05  # of a completion, in points
_GOAL = 1.05  # Leaderboard 1.0 rounds any completion over 99 up to 100.
_OBSERVER = 15  # Under the command runner, the trace's completion is along loopd's own plan of the route.
_LANES = 0.6  # The log updates the share outside the lanes in steps of half a point.
_SHORT_CUT = 0.7  # The least share of the completed metres that a car has to travel
_HEAD_START = 15  # metres


@dataclass(frozen=True)
class Traced:
    """What a trace shows, when it is judged again."""

    ticks: int
    driver: DriverVerdict
    completion: float | None
    metres: float
    first_gap: int | None
    """The first line whose tick does not follow the one before."""
    digest: str


def judge_again(folder: Path) -> Traced:
    """Raises `InputError` if the trace is damaged."""
    header, ticks = read_trace(folder)
    judge, number, metres, first_gap = DriverJudge(header), 0, 0.0, None
    last: Tick | None = None
    for number, tick in enumerate(ticks, start=1):
        judge.see(tick)
        metres += math.dist((last.x, last.y), (tick.x, tick.y)) if last else 0
        first_gap, last = first_gap or (number if tick.tick != number else None), tick
    if (folder / FALLBACK).is_file():
        judge.hear((folder / FALLBACK).read_text("utf-8", "replace"))
    with (folder / TRACE).open("rb") as file:
        file.readline()
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Traced(number, judge.verdict(), last.completion if last else None, metres, first_gap, digest)


def trace_problems(attempt: Attempt, traced: Traced) -> Iterator[str]:
    logged, judged = attempt.driver, traced.driver
    if traced.first_gap:
        yield f"its trace lacks tick {traced.first_gap}, or has it out of order"
    if judged.verdict in ("foreign", "suspect") and attempt.may_count:
        yield f"it counts, but its driver is {judged.verdict}: {judged.reason}"
    elif not attempt.ended or was_cut_off(attempt):
        if judged.verdict == "foreign" != logged.verdict:
            yield f"the log has its driver as {logged.verdict}, but {judged.reason}"
    elif traced.ticks != attempt.ended.ticks:
        yield f"its trace has {count(traced.ticks, 'tick')}, and the log says {attempt.ended.ticks}"
    elif _essence(judged) != _essence(logged):
        yield f"its driver is {judged.verdict} ({judged.reason}), and the log says {logged.verdict} ({logged.reason})"
    elif attempt.ended.trace_digest not in (None, traced.digest):
        yield "its trace does not match the digest in the log"


def _essence(verdict: DriverVerdict) -> tuple[object, ...]:
    """The verdict without its wording, which may differ between releases."""
    return verdict.verdict, verdict.judged, verdict.late, verdict.foreign_ticks


def completion_problems(record: Record, traced: Traced, *, observed: bool) -> Iterator[str]:
    """`observed` is for the command runner, where loopd only watches, and may never see the ego vehicle."""
    claimed = record.scores.score_route
    if observed and not traced.ticks:
        return
    slack = _OBSERVER if observed else _GOAL if record.completed else _ROUNDING
    reached = traced.completion if traced.ticks else 0
    metres = record.meta.route_length * claimed / 100
    if reached is not None and claimed > reached + slack:
        yield f"its record has a completion of {claimed:g}%, but its trace ends at {reached:g}%"
    elif traced.metres < _SHORT_CUT * metres - _HEAD_START:
        yield f"its record has {metres:.0f} m completed, but in its trace the car travels {traced.metres:.0f} m"


def infraction_problems(attempt: Attempt, record: Record, rules: Rules, *, is_fork: bool) -> Iterator[str]:
    """The record must hold each infraction that was logged as it happened. A fork may leave out a whole kind."""
    for kind, logged in scorable(rules, attempt.infractions).items():
        is_excused = kind in rules.record.excusable and not record.infractions.get(kind)
        if (is_fork and kind not in record.infractions) or is_excused:
            continue
        listed = record.infractions.get(kind, [])
        if kind == OUTSIDE_LANES:
            seen, stated = stated_percentage(logged[-1]), max(map(stated_percentage, listed), default=0)
            if seen > stated + _LANES:
                yield f"the log saw {seen:g}% of the drive outside the lanes, and its record has {stated:g}%"
        elif len(logged) > len(listed):
            yield f"the log saw {len(logged)} × {kind}, and its record lists {len(listed)}"
        elif not is_fork and (lacking := Counter(logged) - Counter(listed)):
            yield f"the log saw {next(iter(lacking))!r}, which its record lacks"
