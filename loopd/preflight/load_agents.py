"""`doctor --load`: run each agent up to the first tick of the first route, exactly as a run would."""

from collections.abc import Callable

from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Outcome
from loopd.errors import Problem
from loopd.journal.events import DriveBegan, Event
from loopd.journal.values import Task
from loopd.judge.endings import Ending, judge
from loopd.preflight.test_drive import bring_up
from loopd.slot.interface import AttemptRequest, Ended, Interruption
from loopd.slot.runners import Runner
from loopd.slot.slot import LocalSlot

_DROVE = Failure(Cause.DAEMON_STOPPED)

OpenSlot = Callable[[Callable[[Event], None]], LocalSlot]
"""Makes a slot whose events also go to the given listener."""


async def load_problems(runner: Runner, open_slot: OpenSlot) -> list[Problem]:
    """Raises `Fault` or `Refusal` if the simulator does not start."""
    plan, problems = runner.plan, []
    for number, (name, agent) in enumerate(plan.config.agents.items(), 1):
        if agent.by_hand:
            problems.append(Problem(f"agents.{name} is started by hand, so it was not loaded.", warning=True))
            continue
        task = Task(name, next(iter(plan.routes)), plan.config.routes.seeds[0])
        request = AttemptRequest(attempt=number, task=task, folder=f"agent{number}", wall_game=None)
        ended = await _until_it_drives(request, open_slot)
        if ended.cause == Cause.REACHED:
            text = f"agents.{name} will be driven in process, with access to the simulator: {ended.detail}."
            problems.append(Problem(text, warning=True))
            changes = {"in_process_because": ended.detail, "folder": f"{request.folder}-in-process"}
            moved = request.model_copy(update=changes)
            ended = await _until_it_drives(moved, open_slot)
        if ended != _DROVE and ended.cause.outcome != Outcome.SCORED:
            problems.append(
                Problem(f"agents.{name} did not start on route {task.route}: {ended.cause}: {ended.detail}")
            )
    return problems


async def _until_it_drives(request: AttemptRequest, open_slot: OpenSlot) -> Ending | Failure:
    """Run an attempt until its first tick. The attempt is then interrupted, so each attempt needs a new slot."""
    drove = Interruption()
    slot = open_slot(lambda event: drove.set_result(_DROVE) if isinstance(event, DriveBegan) else None)
    try:
        await bring_up(slot)
        reply = await slot.attempt(request, drove)
    finally:
        await slot.close()
    return _DROVE if drove.done() else judge(reply.evidence) if isinstance(reply, Ended) else reply.failure
