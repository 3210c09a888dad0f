"""A run as a result set for each agent."""

from collections.abc import Iterator
from pathlib import Path

from loopd.analysis.sources.result_set import Key, Result, ResultSet
from loopd.journal.events import Note
from loopd.journal.reader import read_run, run_folder
from loopd.journal.state import Attempt, RunState

PRACTICE = "practice simulator: not a CARLA score"
NO_SCENARIOS = "scenarios not run"

Stamps = dict[int, tuple[str, ...]]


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
            run=state,
            run_folder=run_folder(log),
            attempts=[attempt for attempt in state.attempts.values() if attempt.task.agent == agent],
        )
        for agent in state.header.agents
    ]


def _counted(state: RunState, agent: str, stamps: Stamps) -> Iterator[Result]:
    for task in state.tasks:
        if task.agent == agent and (attempt := state.counted(task)):
            key = Key(task.route, task.seed)
            yield Result(key, attempt.record, f"attempt {attempt.id}", stamps[attempt.id], attempt)


def stamps_by_attempt(state: RunState) -> Stamps:
    """Why each attempt's score is not the benchmark's, if it is not."""
    on_practice = state.header.config.get("simulator", {}).get("kind") == "practice"
    shared = dict.fromkeys([PRACTICE if on_practice else None, *map(_stamp, state.notes)])
    return {
        attempt.id: tuple(dict.fromkeys(filter(None, [*shared, *map(_stamp, attempt.notes), _acceptance(attempt)])))
        for attempt in state.attempts.values()
    }


def _acceptance(attempt: Attempt) -> str | None:
    if attempt.accepted is None:
        return None
    return f"void attempt accepted by the user (driver {attempt.driver.verdict}): {attempt.accepted.reason}"


def _stamp(note: Note) -> str | None:
    """The two commonest stamps get one wording, as their notes' text differs from route to route."""
    if note.topic == "simulator" and note.data.get("practice"):
        return PRACTICE
    if note.topic == "scenarios" and note.data.get("missing"):
        return NO_SCENARIOS
    return note.text if note.level == "stamp" else None
