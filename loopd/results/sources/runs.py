"""A run as a result set for each agent."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from loopd.formats.benchmarks import route_set_of
from loopd.formats.success import SuccessRule, success_rule
from loopd.journal.facts import Depth, JunctionMeasured
from loopd.journal.reader import read_run, run_folder
from loopd.journal.state import RunState
from loopd.results.reruns import earlier_drives, floor
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.results.stamps import Stamps, stamps_by_attempt
from loopd.results.standing import Standing, standing_of
from loopd.sampling.estimate import estimate_of
from loopd.schedule import counted_attempts
from loopd.text import count


def standings(state: RunState) -> dict[str, Standing]:
    """Light enough to call on every event."""
    planned, rule = len(state.routes) * len(state.header.seeds), success_rule_of(state)
    return {
        agent: standing_of(results, planned, rule, estimate_of(state, agent), _decision(state, agent))
        for agent, results in _counted(state, {}).items()
    }


def sets_of_run(log: Path, depth: Depth = Depth.WHOLE) -> list[ResultSet]:
    state, reader = read_run(log, depth)
    under_way = {task.agent for task in state.missing() if task not in state.set_aside}
    known_set, junctions, warning = route_set_of(state.routes.values()), _junctions(state), reader.warning()
    return [
        ResultSet(
            name=agent,
            planned=len(state.routes) * len(state.header.seeds),
            seeds=state.header.seeds,
            routes=state.routes,
            counted={result.key: result for result in results},
            notes=[warning] if warning else [],
            known_set=known_set,
            success_rule=success_rule_of(state),
            junctions=junctions,
            estimate=estimate_of(state, agent),
            stopped=_decision(state, agent),
            skipped={Key(task.route, task.seed): why for task, why in state.skipped().items() if task.agent == agent},
            under_way=agent in under_way,
            growth=list(_growth(state, agent)),
            run=state,
            run_folder=run_folder(log),
            attempts=[attempt for attempt in state.attempts.values() if attempt.task.agent == agent],
        )
        for agent, results in _counted(state, stamps_by_attempt(state)).items()
    ]


def success_rule_of(state: RunState) -> SuccessRule:
    return success_rule(route_set_of(state.routes.values()), state.header.rules == "bench2drive")


def _decision(state: RunState, agent: str) -> str | None:
    return str(state.agents_stopped[agent]) if agent in state.agents_stopped else None


def _growth(state: RunState, agent: str) -> Iterator[str]:
    """Whoever adds seeds or routes after seeing scores can stop at a flattering mean, so readers are told."""
    joined = next((event for event in state.extensions if agent in event.agents), None)
    for event in state.extensions[state.extensions.index(joined) if joined else 0 :]:
        when = f"{datetime.fromtimestamp(event.utc, UTC):%Y-%m-%d %H:%M} UTC"
        if event is joined:
            yield f"joined the run at {when}"
        elif event.routes or event.seeds:
            seen = sum(
                attempt.task.agent == agent and attempt.may_count and attempt.ended.utc <= event.utc
                for attempt in state.attempts.values()
                if attempt.ended
            )
            added = event.model_copy(update={"agents": []})
            yield f"gained {added} at {when}, after {count(seen, 'result')}"


def _junctions(state: RunState) -> dict[str, float]:
    attempts = state.attempts.values()
    return {one.task.route: found.completion for one in attempts for found in one.stated(JunctionMeasured)}


def _counted(state: RunState, stamps: Stamps) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {agent: [] for agent in state.header.agents}
    for attempt in counted_attempts(state):
        agent, route, seed = attempt.task
        rerun, least = bool(earlier_drives(state, attempt)), floor(state, attempt)
        origin, its_stamps = f"attempt {attempt.id}", stamps.get(attempt.id, ())
        results[agent].append(Result(Key(route, seed), attempt.record, origin, its_stamps, attempt, rerun, least))
    return results
