"""The reasons for setting an agent's remaining tasks aside, with what the user can do about each."""

import shlex

from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.daemon.opening.changed_agents import way_out
from loopd.daemon.recovery.repeats import same_crash_in_a_row
from loopd.journal.state import Attempt, RunState
from loopd.results import skipped_scenarios
from loopd.text import count, duration


def reason_to_give_up(state: RunState, attempt: Attempt, config: Config) -> str | None:
    """The reason to set the agent's remaining tasks aside, if this attempt shows that no other can succeed."""
    name, ended = attempt.task.agent, attempt.ended
    assert ended
    if ended.changed:
        return f"the files or settings of {name} changed during the run: {ended.detail}. {way_out(state.header.name)}"
    if ended.outcome is Outcome.AGENT_FAULT:
        return repeated_crash(state, name, config.recovery.halt_after)
    if ended.cause == Cause.REACHED and config.agents[name].by_hand:
        return (
            f"{name} cannot be driven under `loopd serve`: {ended.detail}. "
            f"In a new run, replace by_hand with in_process = true in [agents.{name}]"
        )
    if ended.cause == Cause.SENSOR_MISSING:
        return f"{name} cannot be tested: {ended.detail}. Test that agent in a run without this condition"
    if ended.cause == Cause.NO_TERMINAL and not state.scores[name]:
        return f"{name} waits for input from a person: {ended.detail}"
    if ended.cause == Cause.NOT_IN_PROCESS:
        return (
            f"{name} must run in process, but runner.python cannot load it: {ended.detail}. "
            "Set runner.python to an interpreter that has the packages of both the agent and the runner"
        )
    return None


def repeated_crash(state: RunState, agent: str, halt_after: int) -> str | None:
    streak = same_crash_in_a_row(state, agent)
    routes = len({attempt.task.route for attempt in streak})
    if routes < halt_after:
        return None
    return f"{agent} crashed in the same way on {count(routes, 'route')} in a row, with {streak[-1].ended}"


def results_left_behind(state: RunState, agent: str) -> str:
    """A sentence about crashes that still count, to add to the reason for a halt. Empty if there are none."""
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
        f". The score still counts {count(len(streak), 'such result')}. If your setup caused the crashes, run "
        f"`loopd void {shlex.quote(state.header.name)} {choice} --reason TEXT` before you resume"
    )


def no_scenario_built(state: RunState) -> str | None:
    void = [one for task in state.missing() for one in state.tasks[task] if skipped_scenarios.is_void_for_a_skip(one)]
    if not void or skipped_scenarios.any_was_built(state):
        return None
    return f"no scenario was built on any route, so the setup is probably broken: {void[-1].ended}"


def after_waiting(problem: str, patience: float) -> str:
    return problem.rstrip(".") + (f". loopd waited for {duration(patience)} (recovery.patience)" if patience else "")
