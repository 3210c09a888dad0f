"""A slot's model server, which stays warm from route to route. It is a child, or a guest's process."""

import socket
import time
from dataclasses import replace
from typing import Any, NoReturn

from loopd.config.agent import Agent
from loopd.config.settings import Config
from loopd.judge.endings import Ending, Fault
from loopd.process import diagnostics
from loopd.process.children import Child, Supervisor
from loopd.process.waiting import first, within
from loopd.slot.rendezvous import Rendezvous
from loopd.slot.served import Death, ServedModels, ServedProcess
from loopd.slot.simulator import dealt

# How long a process's death may take to show, after its connection broke.
DEATH_SHOWS = 1.0
OUTSIDE_CAUSES = ("stopped_outside", "model_killed", "model_lost")
"""What `examine` finds when the failure was not the agent's doing."""


def agent_job(name: str, agent: Agent) -> dict[str, Any]:
    return {"name": name, **agent.model_dump(mode="json")}


async def death_of(server: Child) -> Death:
    status = await server.exited()
    if status > 128 and server.worker_pid == server.pid:  # Only a wrapper reports a signal so. The agent chose it.
        return Death(exit_summary=f"exited with status {status}", from_outside=False)
    return Death(exit_summary=server.exit_summary(), from_outside=diagnostics.was_killed(status))


class ModelServer:
    def __init__(self, config: Config, supervisor: Supervisor, slot: int) -> None:
        self.process: Child | None = None
        self.serve_listener: ServedModels | None = None
        self.keeps = False
        """Whether its agent has a `keep`. A guest's own config decides that."""
        self._served_model: ServedProcess | None = None
        self._config = config
        self._supervisor = supervisor
        self._gpu = dealt(config.simulator.model_gpus, slot)
        self._rendezvous = Rendezvous(supervisor.reaper.sockets / f"slot{slot}.sock", supervisor.events)
        self._name: str | None = None
        self._has_served = False
        self._started = 0.0

    def environment(self, agent: Agent) -> dict[str, str]:
        """For whichever process holds the agent."""
        return ({} if self._gpu is None else {"CUDA_VISIBLE_DEVICES": str(self._gpu)}) | agent.env

    def is_warm(self, name: str) -> bool:
        """Whether the agent would find what it kept from an earlier route."""
        return self._holds(name) and self.keeps and self._has_served

    def is_stopped(self) -> bool:
        return any(process.is_stopped() for process in (self.process, self._served_model) if process)

    async def connect(self, name: str, agent: Agent) -> socket.socket:
        """A connection for one attempt."""
        if not self._holds(name):
            await self.stop()
            self._name, self._started, self._rendezvous.dials = name, time.monotonic(), 0
            if not agent.by_hand:
                await self._start(name, agent)
        timeouts = self._config.timeouts
        try:
            return await self._supervisor.events.wait("connect", "model", timeouts.connect, self._dial(name))
        except TimeoutError:
            await self._record_hang()
        late = f"within {timeouts.connect:g} s"
        if not self._holds(name):
            raise Fault("connect_timeout", f"no free `loopd serve` of {name} arrived {late}. Start one for each slot")
        # A server that is only slow to start would be just as slow again, so it keeps its head start.
        starting = not self._rendezvous.dials and time.monotonic() - self._started < timeouts.redial
        raise Fault(
            "connect_timeout",
            f"the model server did not dial {late}. If it is only slow, raise timeouts.connect",
            restart=None if starting and not self.is_stopped() else "model",
        )

    async def examine(self, ending: Ending, *, driving: bool, paused: bool = False) -> Ending:
        """A worker sees only a silent or broken connection. The model server's process tells the rest."""
        if ending.cause.endswith("_timeout"):
            await self._record_hang()
            if paused or self.is_stopped():
                return Ending("infra_fault", "stopped_outside", "a process was stopped from outside", restart="model")
        if ending.cause == "load_timeout":
            hint = "If it is only slow, raise timeouts.load; if its constructor dials CARLA, set bypass_constructor"
            return replace(ending, detail=f"{ending.detail.rstrip('.')}. {hint}")
        if ending.cause != "model_lost" or not (self.process or self._served_model):
            return ending
        try:
            death = await within(DEATH_SHOWS + self._config.timeouts.kill, self._death())
        except TimeoutError:
            return ending
        ending = replace(ending, detail=f"the model server {death.exit_summary}")
        if death.from_outside:
            return replace(ending, cause="model_killed")
        if driving:
            return replace(ending, outcome="agent_fault", cause="agent_crashed")
        return replace(ending, cause="load_failed")

    async def stop(self) -> None:
        process, self.process, self._served_model = self.process or self._served_model, None, None
        self.keeps = self._has_served = False
        if process:
            await process.end()
        self._rendezvous.drop_waiting()

    async def close(self) -> None:
        await self.stop()
        await self._rendezvous.close()

    def _holds(self, name: str) -> bool:
        lives = (self.process and self.process.status is None) or (self._served_model and not self._served_model.death)
        return self._name == name and bool(lives)

    async def _start(self, name: str, agent: Agent) -> None:
        job = {
            "address": str(self._rendezvous.address),
            "agent": agent_job(name, agent),
            "timeouts": self._config.timeouts.model_dump(),
        }
        output = self._supervisor.new_output("model")
        self.keeps = bool(agent.keep)
        self.process = await self._supervisor.start_worker(
            "model", agent.python, "server", job, output, env=self.environment(agent), cwd=agent.cwd
        )

    async def _dial(self, name: str) -> socket.socket:
        if not (self.process or self._served_model):
            if self.serve_listener is None:
                raise Fault("no_reception", "`loopd serve` can reach only the slots on the daemon's own host")
            self._served_model = await self.serve_listener.start(name, self._rendezvous, self._supervisor.events)
            self.keeps = bool(self._served_model.keep)
        connection = await first(self._rendezvous.take(), self._fail_on_death())
        self._has_served = True
        return connection

    async def _death(self) -> Death:
        if self._served_model:
            return await self._served_model.died()
        assert self.process
        return await death_of(self.process)

    async def _fail_on_death(self) -> NoReturn:
        death = await self._death()
        raise Fault("model_exited", f"before it dialled, the model server {death.exit_summary}", restart="model")

    async def _record_hang(self) -> None:
        if process := self.process or self._served_model:
            await process.record_hang()
