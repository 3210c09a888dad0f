"""Pausing a simulator that has nothing to do, since it would render at full speed and slow its neighbours."""

import asyncio
from contextlib import suppress

from loopd.config.settings import Config
from loopd.contract.jobs import PauseJob
from loopd.process.children import Supervisor
from loopd.process.side_tasks import SideTask
from loopd.process.waiting import first, within
from loopd.slot.jobs import make_job

IDLE_SECONDS = 3
"""Seconds of idle time before a pause. The usual gap between two routes is shorter, so it starts no pause process."""
LAST_SECONDS = 10


class Pause:
    """A pause that begins automatically once the simulator has been idle for IDLE_SECONDS."""

    def __init__(self, supervisor: Supervisor, config: Config, endpoint: tuple[str, int]) -> None:
        self._is_over = asyncio.Event()
        self._holding = asyncio.create_task(self._hold(supervisor, config, endpoint))

    async def end(self) -> None:
        """End the pause, and restore the simulator's earlier settings."""
        self._is_over.set()
        await asyncio.shield(self._holding)

    async def _hold(self, supervisor: Supervisor, config: Config, endpoint: tuple[str, int]) -> None:
        with suppress(TimeoutError):
            await within(IDLE_SECONDS, self._is_over.wait())
            return
        pausing = _pause(supervisor, config, endpoint, self._is_over)
        await SideTask("Pausing the idle simulator", supervisor.events, float("inf")).run(pausing)


async def pause_for_good(supervisor: Supervisor, config: Config, endpoint: tuple[str, int]) -> None:
    """Leave the simulator paused. This is for a simulator that keeps running after the run ends."""
    pausing = _pause(supervisor, config, endpoint, None)
    if await SideTask("Pausing the simulator", supervisor.events, LAST_SECONDS).run(pausing):
        text = "The simulator at {}:{} is left in synchronous mode, so that it does not keep its GPU busy"
        supervisor.events.note("paused", text.format(*endpoint), "warning")


async def _pause(supervisor: Supervisor, config: Config, endpoint: tuple[str, int], end: asyncio.Event | None) -> bool:
    job = make_job(PauseJob, simulator=endpoint, timeouts=config.timeouts, for_good=end is None)
    output, runner = supervisor.new_output("probe"), config.runner
    child = await supervisor.start_worker("probe", runner.python, "pause", job, output, env=runner.environment)
    try:
        await first(child.exited(), (end or asyncio.Event()).wait())
        if child.status:
            raise ChildProcessError(f"the client {child.exit}")
    finally:
        await child.end()
    return True
