"""For `loopd doctor`: a few ticks of one route under the evaluator, which exercise everything that loopd wraps."""

from dataclasses import replace

from loopd import bundled
from loopd.config.agent import Agent
from loopd.contract.causes import Cause
from loopd.contract.results import TRIAL_TICKS
from loopd.errors import Problem
from loopd.journal.values import Task
from loopd.slot.attempt import AttemptRequest
from loopd.slot.runners import Runner
from loopd.slot.slot import LocalSlot
from loopd.text import sentence, with_detail

_AGENT = "trial"


def with_trial_agent(runner: Runner) -> Runner:
    """The same runner, with an agent that needs no model in the place of the user's."""
    agent = Agent(file=bundled.PACKAGE / "worker" / "evaluator" / "trial_agent.py", in_process=True)
    return type(runner)(replace(runner.plan, config=runner.plan.config.model_copy(update={"agents": {_AGENT: agent}})))


async def trial_problems(slot: LocalSlot, runner: Runner) -> list[Problem]:
    """The slot is prepared, and has the runner from `with_trial_agent`."""
    task = Task(agent=_AGENT, route=next(iter(runner.plan.routes)), seed=runner.plan.config.routes.seeds[0])
    ended = await slot.attempt(AttemptRequest(attempt=1, task=task, folder=_AGENT, wall_game=None))
    if ended.ticks >= TRIAL_TICKS and ended.cause in (Cause.AGENT_ERROR, Cause.SCENARIOS_SKIPPED):
        return []
    text = with_detail(f"The evaluator could not drive route {task.route!r}: {ended.cause}", ended.detail)
    return [Problem(f"{sentence(text)} Check that the checkout drives this route under its own script.")]
