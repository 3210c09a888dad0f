"""The report's list of attempts."""

from collections.abc import Sequence
from dataclasses import dataclass

from loopd.contract.words import Outcome
from loopd.journal.facts import Driver, StallKind
from loopd.journal.state import Attempt, RunState
from loopd.judge.stamps import stamps_by_attempt
from loopd.results.sources.result_set import ResultSet


@dataclass(frozen=True, slots=True)
class AttemptRow:
    agent: str
    route: str
    seed: int
    number: int
    outcome: Outcome
    cause: str | None
    counted: bool
    driver: Driver
    stall: StallKind | None
    ticks: int
    score: float | None
    route_length: float | None
    run: str
    id: int
    accepted: bool
    accept_reason: str | None
    status: str | None
    stamps: list[str]


def attempt_rows(state: RunState, sets: Sequence[ResultSet]) -> list[AttemptRow]:
    """The attempts that have ended, in the order in which they began."""
    stamps = stamps_by_attempt(state)
    names = {attempt.id: results.name for results in sets if results.run is state for attempt in results.attempts}
    ended = (attempt for attempt in state.attempts.values() if attempt.ended)
    return [_row(state, attempt, names[attempt.id], list(stamps[attempt.id])) for attempt in ended]


def _row(state: RunState, attempt: Attempt, agent: str, stamps: list[str]) -> AttemptRow:
    assert attempt.ended and attempt.outcome
    record, counted = attempt.record, state.counted(attempt.task) is attempt
    # A void attempt shows what it would score if accepted. A drive that was cut short has no score.
    has_score = counted or attempt.outcome not in ("infra_fault", "interrupted")
    return AttemptRow(
        agent=agent,
        route=attempt.task.route,
        seed=attempt.task.seed,
        number=attempt.started.number,
        outcome=attempt.outcome,
        cause=attempt.cause,
        counted=counted,
        driver=attempt.driver.verdict,
        stall=attempt.stall,
        ticks=attempt.ended.ticks,
        score=record.scores.score_composed if record and has_score else None,
        route_length=record.meta.route_length if record else None,
        run=state.header.name,
        id=attempt.id,
        accepted=attempt.accepted is not None,
        accept_reason=attempt.accepted.reason if attempt.accepted else None,
        status=record.status if record else None,
        stamps=stamps,
    )
