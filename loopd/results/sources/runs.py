"""A run as a result set for each agent."""

from collections.abc import Iterator
from pathlib import Path

from loopd.formats.benchmarks import route_set_of
from loopd.journal.reader import read_run, run_folder
from loopd.journal.state import RunState
from loopd.judge.stamps import Stamps, stamps_by_attempt
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.results.totals import success_rule_of


def sets_of_run(log: Path) -> list[ResultSet]:
    state, reader = read_run(log)
    warning, stamps = reader.warning(), stamps_by_attempt(state)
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
            run=state,
            run_folder=run_folder(log),
            attempts=[attempt for attempt in state.attempts.values() if attempt.task.agent == agent],
        )
        for agent in state.header.agents
    ]


def _junctions(state: RunState) -> dict[str, float]:
    return {
        attempt.task.route: note.data["completion"]
        for attempt in state.attempts.values()
        for note in attempt.notes
        if note.topic == "junction"
    }


def _counted(state: RunState, agent: str, stamps: Stamps) -> Iterator[Result]:
    for task in state.tasks:
        if task.agent == agent and (attempt := state.counted(task)):
            key = Key(task.route, task.seed)
            yield Result(key, attempt.record, f"attempt {attempt.id}", stamps[attempt.id], attempt)
