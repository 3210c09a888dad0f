"""`doctor --load`: each agent is taken to its first tick of the first route, exactly as a run would take it."""

import asyncio
from collections.abc import Callable

from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.errors import Problem
from loopd.journal.events import AttemptEnded, DriveBegan, Event
from loopd.journal.values import Task
from loopd.process.waiting import first
from loopd.slot.attempt import AttemptRequest
from loopd.slot.runners import Runner
from loopd.slot.slot import LocalSlot

OpenSlot = Callable[[Callable[[Event], None]], LocalSlot]
"""Makes a slot whose events also go to the given listener."""


async def load_problems(runner: Runner, open_slot: OpenSlot) -> list[Problem]:
    """Raises `Fault` or `Refusal` if the simulator does not come up."""
    plan, problems = runner.plan, []
    for number, (name, agent) in enumerate(plan.config.agents.items(), 1):
        if agent.by_hand:
            problems.append(Problem(f"agents.{name} is started by hand, so it was not loaded.", warning=True))
            continue
        task = Task(name, next(iter(plan.routes)), plan.config.routes.seeds[0])
        order = AttemptRequest(attempt=number, task=task, folder=f"agent{number}", wall_game=None)
        ended = await _until_it_drives(order, open_slot)
        if ended and ended.cause == Cause.REACHED:
            text = f"agents.{name} needs the simulator, so a run will drive it in process: {ended.detail}."
            problems.append(Problem(text, warning=True))
            moved = order.model_copy(update={"in_process": True, "folder": f"{order.folder}-in-process"})
            ended = await _until_it_drives(moved, open_slot)
        if ended and ended.outcome != Outcome.SCORED:
            problems.append(
                Problem(f"agents.{name} did not start on route {task.route}: {ended.cause}: {ended.detail}")
            )
    return problems


async def _until_it_drives(order: AttemptRequest, open_slot: OpenSlot) -> AttemptEnded | None:
    """None if it drove. The attempt is then abandoned, so each gets a slot of its own."""
    driving = asyncio.Event()

    async def drove() -> None:
        await driving.wait()

    slot = open_slot(lambda event: driving.set() if isinstance(event, DriveBegan) else None)
    try:
        await slot.prepare()
        return await first(slot.attempt(order), drove())
    finally:
        await slot.close()
