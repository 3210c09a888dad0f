"""A run as a result set for each agent."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from loopd.formats.benchmarks import KnownSet, route_set_of
from loopd.formats.rules import family
from loopd.formats.success import SuccessRule, success_rule
from loopd.journal.facts import Depth, JunctionMeasured
from loopd.journal.reader import read_run, run_folder
from loopd.journal.state import Attempt, RunState
from loopd.journal.task_status import Running, SetAside, SkippedByUser, SparedByRace
from loopd.journal.upgrade import seeding_of
from loopd.journal.values import Task
from loopd.results.latency import pooled_rate
from loopd.results.reruns import earlier_drives, floor
from loopd.results.sources.result_set import Key, NoResult, Origin, Result, ResultSet
from loopd.results.stamps import Stamps, stamps_by_attempt
from loopd.results.standing import Standing, standing_of
from loopd.sampling.estimate import estimate_of, is_under_way
from loopd.schedule import counted_attempts
from loopd.text import count


def standings(state: RunState) -> dict[str, Standing]:
    """Each agent's standing. This is cheap enough to call on every event."""
    planned, rule, found = len(state.routes) * len(state.header.seeds), success_rule_of(state), {}
    for agent, results in _counted(state, {}).items():
        facts = planned, rule, estimate_of(state, agent), _decision(state, agent)
        under = state.conditions[agent].definition if agent in state.conditions else None
        found[agent] = standing_of(results, *facts, under_way=is_under_way(state, agent), tested_under=under or None)
    return found


def sets_of_run(log: Path, depth: Depth = Depth.WHOLE) -> list[ResultSet]:
    state, reader = read_run(log, depth)
    return sets_of_state(state, log, reader.warning())


def sets_of_state(state: RunState, log: Path, warning: str | None = None) -> list[ResultSet]:
    known_set, junctions, missing = route_set_of(state.routes.values()), _junctions(state), state.missing()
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
            lacking={Key(*task[1:]): no_result(state, task) for task in missing if task.agent == agent},
            rules=state.header.rules,
            set_size=state.header.set_size,
            runs_scenarios=state.header.runs_scenarios,
            history=[*_other_seeds(state, known_set), *_history(state, agent)],
            agent=state.base_name(agent),
            origin=Origin(state.header.name, str(log)),
            condition=state.conditions.get(agent),
            control_rate=pooled_rate(result.attempt for result in results if result.attempt),
            run=state,
            run_folder=run_folder(log),
            attempts=[attempt for attempt in state.attempts.values() if attempt.task.agent == agent],
        )
        for agent, results in _counted(state, stamps_by_attempt(state)).items()
    ]


def no_result(state: RunState, task: Task) -> NoResult:
    """Why a task has no result."""
    match state.status(task):
        case SkippedByUser(reason):
            return NoResult("skipped", reason)
        case SetAside(reason):
            return NoResult("set_aside", reason, state.is_final(task))
        case SparedByRace(decision):
            return NoResult("spared", str(decision), is_final=False)
        case status:
            return NoResult("running" if isinstance(status, Running) else "waiting", is_final=False)


def why_not_counted(state: RunState, attempt: Attempt) -> str | None:
    """None for the attempt that counts."""
    if (counted := state.counted(attempt.task)) is attempt:
        return None
    if not attempt.ended:
        return "still running"
    if counted and (attempt.may_count or attempt.accepted):
        return f"attempt {counted.id} came first"
    return f"{attempt.outcome}: {attempt.cause}".replace("_", " ", "_" in str(attempt.outcome))


def success_rule_of(state: RunState) -> SuccessRule:
    return success_rule(route_set_of(state.routes.values()), family(state.header.rules) == "bench2drive")


def _decision(state: RunState, agent: str) -> str | None:
    return str(state.agents_stopped[agent]) if agent in state.agents_stopped else None


def _other_seeds(state: RunState, known: KnownSet | None) -> Iterator[str]:
    if known and known.seeding not in (None, seeding_of(state.header)):
        yield f"not driven with {known.title}'s seed for each route, so it differs from that benchmark's rules"


def _history(state: RunState, agent: str) -> Iterator[str]:
    """Tell readers of each extension. A user who adds seeds or routes after seeing scores could stop at a good mean."""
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
    if state.race and (baseline := state.race.baseline) and baseline.differences:
        yield f"raced against {baseline.name}, which is not aligned: {', '.join(baseline.differences)}"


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
