"""The report's table of tasks: a row for each, with or without a result."""

from collections import Counter
from dataclasses import dataclass

from loopd.journal.facts import Driver, StallKind
from loopd.results.sources.result_set import Key, ResultSet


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


def route_rows(results: ResultSet) -> list[RouteRow]:
    attempts = Counter(Key(attempt.task.route, attempt.task.seed) for attempt in results.attempts)
    keys = [Key(route, seed) for route in results.routes for seed in results.seeds] or results.counted
    return [_row(results, key, attempts[key] if results.run else None) for key in keys]


def _row(results: ResultSet, key: Key, attempts: int | None) -> RouteRow:
    result, planned = results.counted.get(key), results.routes.get(key.route)
    record = result.record if result else None
    return RouteRow(
        results.name,
        *key,
        town=planned.town if planned else record.town_name if record else None,
        status=record.status if record else "No record" if result else "Missing",
        score=result.score if result else None,
        completion=record.scores.score_route if record else None,
        success=bool(result and result.success),
        wall_game=record.ratio if record else None,
        driver=result.driver if result else None,
        stall=result.attempt.stall if result and result.attempt else None,
        attempts=attempts,
        stamps=[stamp.text for stamp in result.stamps] if result else [],
    )
