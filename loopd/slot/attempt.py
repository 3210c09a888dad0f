"""One attempt, as its runner sees it: starting the route child, supervising it, and finding whose fault it was."""

import asyncio
import contextlib
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loopd.config.agent import Agent
from loopd.config.plan import Plan
from loopd.formats.results import Record
from loopd.formats.rules import Rules
from loopd.journal.facts import Fact, Task
from loopd.journal.trace import Tick
from loopd.journal.writer import encode
from loopd.judge.endings import Ending
from loopd.process import diagnostics
from loopd.process.children import Child, Report, Supervisor
from loopd.process.waiting import Countdown, first, within
from loopd.slot.model_server import DEATH_SHOWS, ModelServer, agent_job
from loopd.slot.progress import Progress
from loopd.slot.simulator import Simulator
from loopd.slot.trace_recorder import TraceRecorder

_CLIENT_GAVE_UP = "while waiting for the simulator"

# The workers' words for a route that the rules did not end.
_ENDINGS = {
    "agent_error": Ending("agent_fault", "agent_error", restart="model"),
    "agent_timeout": Ending("agent_fault", "agent_timeout", restart="model"),
    "model_lost": Ending("infra_fault", "model_lost", restart="model"),
    "load_failed": Ending("infra_fault", "load_failed", restart="model"),
    "load_timeout": Ending("infra_fault", "load_timeout", restart="model"),
    "simulator_lost": Ending("infra_fault", "simulator_lost", restart="simulator"),
    "sync_lost": Ending("void", "sync_lost"),
    "foreign_manager": Ending("infra_fault", "foreign_manager", restart="simulator"),
    "setup_failed": Ending("infra_fault", "setup_failed", restart="simulator"),
    "stopped": Ending("infra_fault", "child_killed"),
}


class Order(Fact):
    """All that a slot is told about an attempt."""

    attempt: int
    task: Task
    folder: str
    wall_game: tuple[float, float] | None
    cold: bool = False
    """The agent has failed its reuse check, so the attempt gets a new model server."""
    last: bool = False
    """No task is left in the queue."""
    clock_offset: float = 0
    """How far the slot's clock is ahead of the daemon's."""


@dataclass
class Attempt:
    order: Order
    plan: Plan
    agent: Agent
    supervisor: Supervisor
    simulator: Simulator
    model: ModelServer
    trace: TraceRecorder

    def __post_init__(self) -> None:
        self.events = self.supervisor.events
        self.name = self.order.task.agent
        self.route = self.plan.routes[self.order.task.route]
        self.folder: Path = self.supervisor.run_folder / self.order.folder
        self.progress = Progress(self.plan.config.timeouts, self.events)
        self.child: Child | None = None
        self.cut_short: Ending | None = None
        """Why the daemon ended the child, if it did."""
        self.warm = False
        """Whether the agent found what it kept from an earlier route."""
        self.needs_reference = False
        self._paused = False

    def job(self, rules: Rules) -> dict[str, Any]:
        """What every route worker is told."""
        config = self.plan.config
        host, port = self.simulator.endpoint
        return {
            "folder": str(self.folder),
            "host": host,
            "port": port,
            "traffic_manager_port": self.simulator.ports.traffic_manager,
            "route": self.route.model_dump(),
            "routes_file": str(config.routes.file),
            "seed": self.order.task.seed,
            "rules": {"name": rules.name, "criteria": rules.criteria},
            "runner": config.runner.model_dump(mode="json"),
            "agent": agent_job(self.name, self.agent),
            "timeouts": config.timeouts.model_dump(),
        }

    def hear(self, report: Report, line: bytes) -> None:
        self.progress.hear(report)
        if isinstance(report, Tick):
            self._paused = False
            if self.order.clock_offset:
                report = report.model_copy(update={"utc": report.utc - self.order.clock_offset})
                line = encode(report)
            self.trace.see(report, line)

    async def run_worker(
        self, module: str, job: dict[str, Any], env: dict[str, str] | None = None, cwd: Path | None = None
    ) -> None:
        """Meet the model, hand its connection to a route child, and supervise that to its end."""
        with contextlib.ExitStack() as handed_over:
            if self.agent.in_process:
                await self.model.stop()
                descriptor, env, cwd = None, (env or {}) | self.model.environment(self.agent), cwd or self.agent.cwd
            else:
                was_warm = self.model.is_warm(self.name)
                connection = await self.model.connect(self.name, self.agent)
                self.warm = was_warm
                descriptor = handed_over.enter_context(connection).fileno()
            self.progress = Progress(self.plan.config.timeouts, self.events)
            child = await self.supervisor.start_worker(
                "child",
                self.plan.config.runner.python,
                module,
                {**job, "model_fd": descriptor, "recording": self._recording()},
                self.folder / "child.out",
                self.hear,
                pass_fds=[] if descriptor is None else [descriptor],
                env=env,
                cwd=cwd,
            )
        await self.supervise(child)

    async def supervise(self, child: Child, *others: Awaitable[Ending]) -> None:
        """Return when the child and its tree are gone, having ended it if it had to be, or one of `others` said so."""
        self.child = child
        try:
            watches = self._simulator_death(), self._foreign_driver(), self._overstay(), self._limit(), *others
            self.cut_short = await first(self._exit(child), *watches)
            if self.cut_short and self.cut_short.cause in ("child_hung", "attempt_timeout"):
                await child.record_hang()
        finally:
            self.progress.close()
            # A child whose simulator is gone sits in the client, where SIGTERM does not reach it.
            await child.end(0.5 if self.cut_short and self.cut_short.restart == "simulator" else None)

    async def explain(self, word: str | None, detail: str = "", record: Record | None = None) -> Ending:
        """The ending of a route that the rules did not end. `word` is the worker's, or None if it left none."""
        if word in (None, "stopped"):
            ending = self.cut_short or self._child_failure()
        else:
            ending = replace(_ENDINGS[word], detail=detail)
        if ending.outcome == "agent_fault" and self.agent.in_process and _CLIENT_GAVE_UP in ending.detail:
            ending = replace(_ENDINGS["simulator_lost"], detail=ending.detail)
        if ending.restart == "model":
            ending = await self.model.examine(ending, driving=self.progress.driving, paused=self._paused)
        elif ending.cause in ("simulator_lost", "child_hung", "child_failed"):
            ending = await self._examine_simulator(ending)
        return replace(ending, record=record)

    async def _examine_simulator(self, ending: Ending) -> Ending:
        try:
            return await within(DEATH_SHOWS, self._simulator_death())
        except TimeoutError:
            if ending.cause != "child_failed":
                await self.simulator.record_hang()
            return ending

    def _recording(self) -> dict[str, int]:
        """What the config asks for, and the opening that the reuse check needs of an agent that keeps something."""
        asked = self.plan.config.recording
        opening = self.agent.check_ticks if self.needs_reference and self.model.keeps else 0
        return {"ticks": max(asked.ticks, opening), "megabytes": asked.megabytes}

    def _child_failure(self) -> Ending:
        assert self.child
        status = self.child.status
        if status is None or status == 0 or diagnostics.was_killed(status):
            detail = f"the route child {self.child.exit_summary() if status else 'was stopped'} before the route ended"
            return Ending("infra_fault", "child_killed", detail)
        detail = f"the route child {self.child.exit_summary()}"
        if self._agent_has_the_child():
            return Ending("agent_fault", "agent_crashed", detail)
        return Ending("infra_fault", "child_failed", detail, restart="simulator")

    def _agent_has_the_child(self) -> bool:
        return self.agent.in_process and self.progress.what == "tick" and not self._paused

    async def _exit(self, child: Child) -> Ending | None:
        await child.exited()
        return None

    async def _simulator_death(self) -> Ending:
        return Ending("infra_fault", "simulator_died", await self.simulator.gone(), restart="simulator")

    async def _foreign_driver(self) -> Ending:
        await self.trace.foreign.wait()
        return Ending("void", "foreign")

    async def _overstay(self) -> Ending:
        detail = await self.progress.overstay(self._look_for_pauses)
        assert self.child
        if self._agent_has_the_child():
            await self.child.record_hang()
            return Ending("agent_fault", "agent_timeout", detail)
        if self.child.is_stopped():
            return Ending("infra_fault", "stopped_outside", f"the route child was stopped from outside, and {detail}")
        waited_for = self.progress.on
        return Ending("infra_fault", "child_hung", detail, restart="model" if waited_for == "model" else "simulator")

    async def _limit(self) -> Ending:
        limit = self.plan.config.timeouts.attempt
        await (Countdown(limit).over() if limit else asyncio.Event().wait())
        return Ending("infra_fault", "attempt_timeout", f"the attempt took more than {limit:g} s")

    def _look_for_pauses(self) -> None:
        self._paused |= self.model.is_stopped() or bool(self.child and self.child.is_stopped())
