"""The report's rows: one for each attempt that has ended, and one for each task, with or without a result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from loopd.contract.causes import Cause
from loopd.contract.words import Outcome, StampKind
from loopd.formats.scores import stated_penalty
from loopd.formats.stamps import Stamp
from loopd.journal import upgrade
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Driver, StallKind
from loopd.results.sources.result_set import Key, ResultSet
from loopd.results.stamps import stamps_by_attempt
from loopd.results.traits import Traits, route_traits


@dataclass(frozen=True, slots=True)
class AttemptRow:
    agent: str
    route: str
    seed: int
    number: int
    outcome: Outcome
    cause: str | None
    """For people: the cause and its detail, or why the attempt was voided."""
    cause_code: Cause | str
    """Why the attempt ended, even if it was voided later. Free text only if this loopd does not know the cause."""
    counted: bool
    driver: Driver
    stall: StallKind | None
    ticks: int
    drove: bool
    score: float | None
    route_length: float | None
    run: str
    id: int
    accepted: bool
    accept_reason: str | None
    status: str | None
    stamps: list[str]
    stamp_kinds: list[StampKind]
    """One for each of `stamps`."""


def attempt_rows(state: RunState, sets: Sequence[ResultSet]) -> list[AttemptRow]:
    """The attempts that have ended, in the order in which they began."""
    stamps = stamps_by_attempt(state)
    names = {attempt.id: results.name for results in sets if results.run is state for attempt in results.attempts}
    ended = (attempt for attempt in state.attempts.values() if attempt.ended and attempt.id in names)
    return [_attempt_row(state, attempt, names[attempt.id], stamps[attempt.id]) for attempt in ended]


def _attempt_row(state: RunState, attempt: Attempt, agent: str, stamps: Sequence[Stamp]) -> AttemptRow:
    assert attempt.ended and attempt.outcome
    record, counted = attempt.record, state.counted(attempt.task) is attempt
    # A void attempt shows what it would score if accepted. A drive that was cut short has no score.
    has_score = counted or attempt.outcome not in (Outcome.INFRA_FAULT, Outcome.INTERRUPTED)
    return AttemptRow(
        agent=agent,
        route=attempt.task.route,
        seed=attempt.task.seed,
        number=attempt.started.number,
        outcome=attempt.outcome,
        cause=attempt.cause,
        cause_code=upgrade.cause_code(attempt.ended),
        counted=counted,
        driver=attempt.driver.verdict,
        stall=attempt.stall,
        ticks=attempt.ended.ticks,
        drove=attempt.has_driven,
        score=record.scores.score_composed if record and has_score else None,
        route_length=record.meta.route_length if record else None,
        run=state.header.name,
        id=attempt.id,
        accepted=attempt.accepted is not None,
        accept_reason=attempt.accepted.reason if attempt.accepted else None,
        status=record.status if record else None,
        stamps=[stamp.text for stamp in stamps],
        stamp_kinds=[stamp.kind for stamp in stamps],
    )


@dataclass(frozen=True, slots=True)
class RouteRow:
    agent: str
    route: str
    seed: int
    town: str | None
    status: str
    score: float | None
    completion: float | None
    success: bool
    wall_game: float | None
    driver: Driver | None
    stall: StallKind | None
    attempts: int | None
    stamps: list[str]
    scenario: str | None
    """The scenario type, if the route has just one."""
    weather: str | None
    infractions: dict[str, int]
    """The number of infractions of each kind that occurred."""
    penalty: float | None
    folder: str | None
    """The folder of the counted attempt, or of the results file."""
    reason: str | None
    """Why the task has no result that counts."""


def route_rows(results: ResultSet) -> list[RouteRow]:
    attempts = Counter(Key(attempt.task.route, attempt.task.seed) for attempt in results.attempts)
    keys = [Key(route, seed) for route in results.routes for seed in results.seeds] or results.counted
    traits = route_traits(results)
    return [_route_row(results, key, traits[key.route], attempts[key] if results.run else None) for key in keys]


def _route_row(results: ResultSet, key: Key, traits: Traits, attempts: int | None) -> RouteRow:
    result = results.counted.get(key)
    record = result.record if result else None
    return RouteRow(
        results.name,
        *key,
        town=traits.town,
        status=record.status if record else "No record" if result else "Missing",
        score=result.score if result else None,
        completion=record.scores.score_route if record else None,
        success=bool(result and results.succeeded(result)),
        wall_game=record.ratio if record else None,
        driver=result.driver if result else None,
        stall=result.attempt.stall if result and result.attempt else None,
        attempts=attempts,
        stamps=[stamp.text for stamp in result.stamps] if result else [],
        scenario=traits.scenario,
        weather=traits.weather,
        infractions={kind: len(said) for kind, said in record.infractions.items() if said} if record else {},
        penalty=stated_penalty(record) if record else None,
        folder=str(results.folder(result)) if result else None,
        reason=None if result else str(results.why_no_result(key)),
    )
