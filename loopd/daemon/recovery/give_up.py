"""Why an agent or a town is given up, and what the user can do about it."""

import shlex
from collections.abc import Callable

from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.daemon.opening.changed_agents import way_out
from loopd.daemon.recovery.outage_alerts import Patience
from loopd.daemon.recovery.policy import Verdict
from loopd.daemon.recovery.repeats import same_crash_in_a_row
from loopd.journal.events import AttemptEnded
from loopd.journal.state import RunState
from loopd.results import skipped_scenarios
from loopd.text import count


class Halts:
    """The first reason for each stands until the next `start`."""

    def __init__(self, config: Config, state: RunState, patience: Patience) -> None:
        self._config = config
        self._state = state
        self._patience = patience
        self._agents: dict[str, str] = {}
        self._towns: dict[str, str] = {}

    def of_agent(
        self, name: str, ended: AttemptEnded, verdict: Verdict, always_fails: Callable[[], bool]
    ) -> str | None:
        """Why the agent is halted, now that an attempt of it has ended like this. None if it goes on."""
        if name not in self._agents and (reason := self._reason(name, ended, verdict, always_fails)):
            self._agents[name] = reason
        return self._agents.get(name)

    def of_town(self, ended: AttemptEnded, verdict: Verdict) -> str | None:
        """Likewise for the town whose outage the verdict names."""
        if not (part := verdict.waited_out) or part.kind != "town":
            return None
        if verdict.hopeless:
            self._towns.setdefault(part.name, self._patience.spent(f"{part} no longer works: {ended}"))
        return self._towns.get(part.name)

    def lift(self, agent: str) -> None:
        self._agents.pop(agent, None)

    def reasons(self) -> list[str]:
        of_agents = (why + results_left_behind(self._state, name) for name, why in self._agents.items())
        return [*of_agents, *self._towns.values()]

    def _reason(self, name: str, ended: AttemptEnded, verdict: Verdict, always_fails: Callable[[], bool]) -> str | None:
        if ended.changed:
            return f"{name} is not what it was: {ended.detail}. {way_out(self._state.header.name)}"
        if reason := no_way_to_drive(name, ended, by_hand=self._config.agents[name].by_hand):
            return reason
        if verdict.hopeless and not verdict.retire and (part := verdict.waited_out) and part.kind != "town":
            return self._patience.spent(f"{part} no longer works: {ended}")
        if ended.outcome is Outcome.AGENT_FAULT:
            return repeated_crash(self._state, name, self._config.recovery.halt_after)
        if verdict.charged and always_fails():
            return f"every attempt of {name} fails alike, with {ended}"
        return None


def no_way_to_drive(name: str, ended: AttemptEnded, *, by_hand: bool) -> str | None:
    """Why the agent can be driven neither in a model server nor in process, if this ending shows that."""
    if ended.cause == Cause.REACHED and by_hand:
        return (
            f"{name} cannot be driven under `loopd serve`: {ended.detail}. "
            f"In a new run, replace by_hand with in_process = true in [agents.{name}]"
        )
    if ended.cause == Cause.NOT_IN_PROCESS:
        return (
            f"{name} needs the simulator, so it must run in process, but runner.python cannot hold it: {ended.detail}. "
            "Set runner.python to an interpreter that has the packages of both the agent and the runner"
        )
    return None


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
    void = [one for task in state.missing() for one in state.tasks[task] if skipped_scenarios.is_void_for_a_skip(one)]
    if not void or skipped_scenarios.any_was_built(state):
        return None
    return f"no route has built any scenario, so the set-up seems broken: {void[-1].ended}"
