"""A run as a result set for each agent."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from loopd.formats.benchmarks import route_set_of
from loopd.journal.facts import JunctionMeasured
from loopd.journal.reader import read_run, run_folder
from loopd.journal.state import RunState
from loopd.results.reruns import earlier_drives, floor
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.results.stamps import Stamps, stamps_by_attempt
from loopd.results.standing import success_rule_of
from loopd.sampling.estimate import estimates
from loopd.text import count


def sets_of_run(log: Path) -> list[ResultSet]:
    state, reader = read_run(log)
    warning, stamps = reader.warning(), stamps_by_attempt(state)
    estimated, stops = estimates(state), {agent: str(stop) for agent, stop in state.agents_stopped.items()}
    under_way = {task.agent for task in state.missing() if task not in state.set_aside}
    return [
        ResultSet(
            name=agent,
            planned=len(state.routes) * len(state.header.seeds),
            seeds=state.header.seeds,
            routes=state.routes,
            counted={result.key: result for result in _counted(state, agent, stamps)},
            notes=[warning] if warning else [],
            known_set=route_set_of(state.routes.values()),
            success_rule=success_rule_of(state),
            junctions=_junctions(state),
            estimate=estimated[agent],
            stopped=stops.get(agent),
            skipped={Key(task.route, task.seed): why for task, why in state.skipped().items() if task.agent == agent},
            under_way=agent in under_way,
            growth=list(_growth(state, agent)),
            run=state,
            run_folder=run_folder(log),
            attempts=[attempt for attempt in state.attempts.values() if attempt.task.agent == agent],
        )
        for agent in state.header.agents
    ]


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


def _counted(state: RunState, agent: str, stamps: Stamps) -> Iterator[Result]:
    for task in state.tasks:
        if task.agent == agent and (attempt := state.counted(task)):
            key = Key(task.route, task.seed)
            rerun, least = bool(earlier_drives(state, attempt)), floor(state, attempt)
            yield Result(key, attempt.record, f"attempt {attempt.id}", stamps[attempt.id], attempt, rerun, least)
