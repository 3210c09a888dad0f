"""For `loopd doctor`: a few ticks of one route under the evaluator, which exercise everything that loopd wraps."""

from dataclasses import replace

from loopd import bundled
from loopd.config.agent import Agent
from loopd.contract.causes import Cause
from loopd.contract.results import TRIAL_TICKS
from loopd.errors import Fault, Problem, Refusal
from loopd.journal.values import Task
from loopd.judge.endings import judge
from loopd.slot.interface import AttemptRequest, Ended, Faulted, Interruption, Refused
from loopd.slot.runners import Runner
from loopd.slot.slot import LocalSlot
from loopd.text import sentence, with_detail

_AGENT = "trial"


def with_trial_agent(runner: Runner) -> Runner:
    """Return a copy of the runner in which a trial agent, which needs no model, replaces the user's agents."""
    agent = Agent(file=bundled.PACKAGE / "worker" / "evaluator" / "trial_agent.py", in_process=True)
    return type(runner)(replace(runner.plan, config=runner.plan.config.model_copy(update={"agents": {_AGENT: agent}})))


async def bring_up(slot: LocalSlot) -> None:
    """Prepare the slot. Raises `Fault` or `Refusal` if that fails."""
    match await slot.prepare():
        case Refused(problems=problems):
            raise Refusal(problems)
        case Faulted(failure=failure):
            raise Fault(failure.cause, failure.detail)


async def trial_problems(slot: LocalSlot, runner: Runner) -> list[Problem]:
    """Drive the trial. The slot must be prepared, and must have the runner from `with_trial_agent`."""
    task = Task(agent=_AGENT, route=next(iter(runner.plan.routes)), seed=runner.plan.config.routes.seeds[0])
    request = AttemptRequest(attempt=1, task=task, folder=_AGENT, wall_game=None)
    reply = await slot.attempt(request, Interruption())
    ended = judge(reply.evidence) if isinstance(reply, Ended) else reply.failure
    text = with_detail(f"The evaluator could not drive route {task.route!r}: {ended.cause}", ended.detail)
    may_be_planned = ended.cause in (Cause.AGENT_ERROR, Cause.SCENARIOS_SKIPPED, Cause.EVALUATOR_FAILED)
    if isinstance(reply, Ended) and reply.ticks >= TRIAL_TICKS and may_be_planned:
        evidence = reply.evidence
        why = ended.detail if ended.cause is Cause.EVALUATOR_FAILED else evidence.unreadable_record
        # The trial agent raises an exception on purpose, and some forks then write no record. That is not a problem.
        if not why or (evidence.record and evidence.record.status != "Started"):
            return []
        text = with_detail(f"The evaluator drove route {task.route!r}, but left no record of it", why)
    return [Problem(f"{sentence(text)} Check that the checkout can drive this route with its own launch script.")]
