"""The data that the site loads before it opens an attempt. The scripts only draw and filter these figures."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

from loopd import __version__
from loopd.journal.reader import is_live
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Task
from loopd.results.compare.ledger import SetUp, ledger, not_aligned
from loopd.results.compare.pairs import pair_up
from loopd.results.failures import NO_RESULT, failure_counts, kind_name, points_by_task
from loopd.results.intervals import grouped
from loopd.results.live import status_of
from loopd.results.live.alerts import alerts
from loopd.results.reruns import earlier_drives
from loopd.results.sources.result_set import Key, ResultSet
from loopd.results.sources.runs import why_not_counted
from loopd.results.standing import Scored
from loopd.results.traits import route_traits
from loopd.views.names import short_names
from loopd.views.site.addresses import agent_key, own_name, run_keys
from loopd.views.tables import Table
from loopd.views.tables.page import NAME_LENGTH

Data = dict[str, Any]


def overview(sets: Sequence[ResultSet]) -> Data:
    """A task's `agent`, an attempt's `task` and a remark's `agents` are indexes into these lists."""
    keys, names = run_keys(sets), [results.name for results in sets]
    short = short_names(names, NAME_LENGTH)
    tasks: list[Data] = []
    attempts: list[Data] = []
    for agent, results in enumerate(sets):
        for task, tries in _tasks(results):
            attempts += [row | {"task": len(tasks)} for row in tries]
            tasks.append(task | {"agent": agent})
    kinds = {kind for row in attempts + tasks for kind in (*row["kinds"], *row.get("lost", ()))}
    remarks = Table("", [], remarks={one.name: [*one.remarks, *one.notes] for one in sets}).shared_remarks
    return {
        "version": __version__,
        "runs": {keys[folder]: _run(results) for folder, results in {one.run_folder: one for one in sets}.items()},
        "agents": [
            _agent(one) | {"short": short[one.name], "key": agent_key(one, sets), "run": keys[one.run_folder]}
            for one in sets
        ],
        "remarks": [{"agents": list(map(names.index, about)), "texts": texts} for about, texts in remarks.items()],
        "kinds": {kind: kind_name(kind) for kind in sorted(kinds)},
        "tasks": tasks,
        "attempts": attempts,
    }


def pairs_of(sets: Sequence[ResultSet]) -> Iterator[tuple[int, int, Data]]:
    """For every two sets, by their indexes: the pairs of `loopd compare` as attempts' ids, and its warning.

    Each side's other tasks are grouped by the reason. The sets must be read to `Depth.WHOLE`.
    """
    set_ups = list(map(SetUp, sets))
    for a, b in combinations(range(len(sets)), 2):
        pairing = pair_up(sets[a], sets[b])
        found = {
            "pairs": [[one.attempt and one.attempt.id for one in pair] for pair in pairing.pairs],
            "unpaired": [grouped((reason, key) for key, reason in side.items()) for side in pairing.unpaired],
            "refusal": pairing.refusal,
            "warning": not_aligned(ledger(set_ups[a], set_ups[b], pairing)) if pairing.pairs else None,
        }
        yield a, b, found


def _run(results: ResultSet) -> Data:
    assert results.run
    state, log = results.run, Path(f"{results.run_folder}.log")
    live = bool(state.running()) or (log.exists() and is_live(log))
    return {
        "routes": {
            route.id: {"town": route.town, "scenarios": sorted(set(route.scenarios)), "weather": route.weather}
            for route in state.routes.values()
        },
        "seeds": len(results.seeds),
        "utc": state.last_utc,
        "status": status_of(state, live),
        "alerts": [
            f"{alert.headline} in {state.header.name}: {alert.text} {alert.advice}"
            for alert in alerts(state, live)
            if alert.attempt is None  # An alert about an attempt is shown on that attempt's card.
        ],
    }


def _agent(results: ResultSet) -> Data:
    standing = results.standing
    scored = isinstance(standing, Scored)
    return {
        "name": results.name,
        "score": standing.driving_score if scored else None,
        "success": standing.success_rate if scored else None,
        "estimate": standing.estimate,
        "shortEstimate": standing.estimate and standing.estimate.in_short,
        "stopped": standing.stopped,
        "counted": standing.counted,
        "planned": standing.planned,
        "testedUnder": standing.tested_under,
    }


def _tasks(results: ResultSet) -> Iterator[tuple[Data, list[Data]]]:
    """Each planned task, with its attempts. If a task's score is unknown, `score` is None and `lost` is empty."""
    assert results.run
    state, agent, lost = results.run, own_name(results), points_by_task(results)
    changed_weather = route_traits(results) if results.changes_to("weather") else {}
    for key in map(Key._make, product(results.routes, results.seeds)):
        result, tries = results.counted.get(key), state.tasks[Task(agent, *key)]
        shown = result.attempt if result else tries[-1] if tries else None
        task = {
            "route": key.route,
            "seed": key.seed,
            "attempt": shown and shown.id,
            "score": round(result.score, 6) if result else None,
            "success": bool(result and results.succeeded(result)),
            "known": key in lost,
            "kinds": {NO_RESULT: 1} if results.why_no_result(key).state == "set_aside" else {},
            "lost": {kind: round(points, 6) for kind, points in lost.get(key, {}).items()},
            "reason": None if result else str(results.why_no_result(key)),
        }
        task |= {"weather": changed_weather[key.route].weather} if changed_weather else {}
        yield task, [_attempt(state, attempt) for attempt in tries]


def _attempt(state: RunState, attempt: Attempt) -> Data:
    likely, why_not = attempt.driver.likely_driver, why_not_counted(state, attempt)
    tags = [
        "accepted" * bool(attempt.accepted),
        "rerun" * bool(earlier_drives(state, attempt)),
        likely and likely not in (why_not or "") and f"likely driver: {likely}",
    ]
    return {
        "id": attempt.id,
        "outcome": "accepted" if attempt.accepted else attempt.outcome or "running",
        "hasTicks": bool(attempt.ended and attempt.ended.ticks),
        "kinds": failure_counts(attempt),
        "whyNot": why_not,
        "tags": list(filter(None, tags)),
    }
