"""Halts that follow from the log as a whole, and what the user can do about the results that they leave."""

import shlex

from loopd.journal.state import RunState
from loopd.judge import skips
from loopd.judge.repeats import same_crash_in_a_row
from loopd.text import count


def repeated_crash(state: RunState, agent: str, halt_after: int) -> str | None:
    streak = same_crash_in_a_row(state, agent)
    routes = len({attempt.task.route for attempt in streak})
    if routes < halt_after:
        return None
    return f"{agent} crashed alike on {count(routes, 'route')} in a row, with {streak[-1].ended}"


def results_left_behind(state: RunState, agent: str) -> str:
    """A sentence to follow the reason for a halt, or nothing."""
    streak = same_crash_in_a_row(state, agent)
    if not streak or not streak[-1].ended:
        return ""
    cause = streak[-1].ended.cause
    results = [one for one in state.attempts.values() if one.task.agent == agent and one.may_count]
    if sum(bool(one.ended and one.ended.cause == cause) for one in results) == len(streak):
        choice = f"--agent {shlex.quote(agent)} --cause {cause}"
    else:
        choice = " ".join(f"--attempt {attempt.id}" for attempt in streak)
    return (
        f". The score still counts {count(len(streak), 'such result')}. If the set-up was to blame, run "
        f"`loopd void {shlex.quote(state.header.name)} {choice} --reason TEXT` before you resume"
    )


def no_scenario_built(state: RunState) -> str | None:
    void = [one for task in state.missing() for one in state.tasks[task] if skips.is_void_for_a_skip(one)]
    if not void or skips.any_was_built(state):
        return None
    return f"no route has built any scenario, so the set-up seems broken: {void[-1].ended}"
