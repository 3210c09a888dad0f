"""The data of the first page: a short row for each attempt, and all that the filters need."""

from collections.abc import Sequence
from typing import Any

from loopd import __version__
from loopd.formats.rules import load_rules
from loopd.journal.attempt_files import FRAMES_PER_SECOND
from loopd.journal.state import Attempt
from loopd.results.failures import ending_kind, failure_counts, kind_name, points_lost
from loopd.results.sources.result_set import Key, ResultSet, partner_seeds
from loopd.views.site.addresses import agent_key, run_keys


def overview(sets: Sequence[ResultSet]) -> dict[str, Any]:
    keys = run_keys(sets)
    rows = [_row(results, number, attempt) for number, results in enumerate(sets) for attempt in results.attempts]
    kinds = {kind for row in rows for kind in (*row["kinds"], *row["lost"])}
    return {
        "version": __version__,
        "rate": FRAMES_PER_SECOND,
        "runs": {keys[results.run_folder]: _run(results) for results in sets},
        "agents": [_agent(results, keys[results.run_folder], sets) for results in sets],
        "kinds": {kind: kind_name(kind) for kind in sorted(kinds)},
        "attempts": rows,
    }


def _run(results: ResultSet) -> dict[str, Any]:
    assert results.run
    state = results.run
    routes = {
        route.id: {"town": route.town, "scenarios": sorted(set(route.scenarios)), "weather": route.weather}
        for route in state.routes.values()
    }
    return {"routes": routes, "seeds": len(results.seeds), "utc": state.last_utc, "running": len(state.running())}


def _agent(results: ResultSet, run: str, sets: Sequence[ResultSet]) -> dict[str, Any]:
    totals = results.standing
    return {
        "name": results.name,
        "key": agent_key(results, sets),
        "partners": [partner_seeds(results.seeds, other.seeds) for other in sets],
        "run": run,
        "score": totals.driving_score,
        "success": totals.success_rate,
        "counted": totals.counted,
        "planned": totals.planned,
        "remarks": [*results.remarks, *results.notes],
    }


def _row(results: ResultSet, agent: int, attempt: Attempt) -> dict[str, Any]:
    assert results.run
    result = results.counted.get(Key(attempt.task.route, attempt.task.seed))
    row = {
        "id": attempt.id,
        "agent": agent,
        "route": attempt.task.route,
        "seed": attempt.task.seed,
        "outcome": attempt.outcome or "running",
        "kinds": failure_counts(attempt),
        "lost": {},
    }
    if result is None or result.attempt is not attempt:
        return row
    lost = points_lost(attempt.record, load_rules(results.run.header.rules), ending_kind(attempt))
    lost = {kind: round(points, 3) for kind, points in lost.items()}
    return row | {"score": round(result.score, 3), "success": results.succeeded(result), "lost": lost}
