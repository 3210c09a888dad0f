"""Which agents need the simulator. Such an agent is driven in process, on every slot and after every resume."""

from loopd.config.agent import Agent
from loopd.contract.causes import Cause
from loopd.journal.events import AttemptEnded
from loopd.journal.state import RunState


def has_reached(state: RunState, name: str) -> bool:
    attempts = (attempt for attempt in state.attempts.values() if attempt.ended and attempt.task.agent == name)
    return any(attempt.ended and attempt.ended.cause == Cause.REACHED for attempt in attempts)


def reason_to_halt(name: str, agent: Agent, ended: AttemptEnded) -> str | None:
    """Why the agent can be driven neither in a model server nor in process, if this ending shows that."""
    if ended.cause == Cause.REACHED and agent.by_hand:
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
