"""A slot's model server, started by the slot or by `loopd serve`. It serves several routes only if `keep` is set."""

import contextlib
import os
import socket
import time
from pathlib import Path
from typing import Any, NoReturn, Protocol

from loopd.config.agent import Agent
from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.contract.jobs import ServerJob
from loopd.contract.words import Wait
from loopd.errors import Fault
from loopd.judge.evidence import Exit
from loopd.process.children import Child, Supervisor
from loopd.process.event_sink import EventSink
from loopd.process.nvidia import VISIBLE
from loopd.process.waiting import first, within
from loopd.slot import gpus
from loopd.slot.jobs import agent_job, make_job
from loopd.slot.model.rendezvous import Rendezvous

DEATH_SHOWS = 1.0
"""Seconds to wait for a process's exit to become visible after its connection broke."""


class ServedProcess(Protocol):
    keep: list[str]
    exit: Exit | None

    async def exited(self) -> Exit: ...

    def is_stopped(self) -> bool: ...

    async def record_hang(self) -> None: ...

    async def end(self) -> None: ...


class ServedModels(Protocol):
    async def start(self, name: str, rendezvous: Rendezvous, events: EventSink) -> ServedProcess:
        """Wait for a free `loopd serve` of this agent. It then starts a model server that connects to `rendezvous`."""


class ModelServer:
    def __init__(
        self, config: Config, supervisor: Supervisor, slot: int, served_models: ServedModels | None = None
    ) -> None:
        self.process: Child | None = None
        self._served_models = served_models
        self.keeps = False
        """Whether the agent sets `keep`. Under `loopd serve`, the config given to that command decides."""
        self._served_model: ServedProcess | None = None
        self._config = config
        self._supervisor = supervisor
        self._slot = slot
        self._rendezvous = Rendezvous(supervisor.reaper.sockets / f"slot{slot}.sock", supervisor.events)
        self._name: str | None = None
        self._has_served = self._has_hung = False
        self._started = 0.0

    def gpu_variables(self) -> dict[str, str]:
        """Raises `Refusal` if the config names a GPU that this host does not offer."""
        return gpus.model_variables(self._config.simulator, self._slot, os.environ)

    def environment(self, agent: Agent) -> dict[str, str]:
        """Return the variables for the process that holds the agent.

        If the agent sets CUDA_VISIBLE_DEVICES itself, loopd changes neither its GPUs nor their order.
        """
        return ({} if VISIBLE in agent.env else self.gpu_variables()) | agent.env

    def is_warm(self, name: str) -> bool:
        """Whether the agent would reuse objects that it kept from an earlier route."""
        return self._holds(name) and self.keeps and self._has_served

    def is_stopped(self) -> bool:
        return bool(self._server and self._server.is_stopped())

    async def connect(self, name: str, agent: Agent) -> socket.socket:
        """Return a connection for one attempt.

        An old model server ends, and frees its GPU memory, before a new one starts.
        """
        if not self._holds(name) or (self._has_served and not self.keeps):
            await self.stop()
            self._name, self._started, self._rendezvous.dials = name, time.monotonic(), 0
            if not agent.by_hand:
                await self._start(name, agent)
        timeouts = self._config.timeouts
        try:
            return await self._supervisor.events.wait(Wait.CONNECT, "model", timeouts.connect, self._dial(name))
        except TimeoutError:
            await self.record_hang()
        late = f"within {timeouts.connect:g} s"
        if not self._holds(name):
            raise Fault(
                Cause.CONNECT_TIMEOUT, f"no free `loopd serve` of {name} connected {late}. Start one for each slot"
            )
        # A restarted server would be just as slow to start, so a server that is only slow is left running.
        if self._rendezvous.dials or time.monotonic() - self._started >= timeouts.redial or self.is_stopped():
            await self.stop()
        raise Fault(Cause.CONNECT_TIMEOUT, f"the model server did not connect {late}. Raise timeouts.connect")

    async def start_program(self, words: list[str], output: Path, env: dict[str, str], **options: Any) -> Child:
        """Start the user's own model program, under the `command` runner."""
        self.process = await self._supervisor.start("model", words, output, env, **options)
        return self.process

    async def examine(self, cause: Cause) -> Exit | None:
        """After a failure with this cause, log where the model hangs, or wait a moment to see how it has ended."""
        if cause in (Cause.AGENT_TIMEOUT, Cause.LOAD_TIMEOUT):
            await self.record_hang()
        if cause is Cause.MODEL_LOST and self._server:
            with contextlib.suppress(TimeoutError):
                return await within(DEATH_SHOWS + self._config.timeouts.kill, self._server.exited())
        return None

    async def release(self) -> None:
        """After an attempt, end the model server unless its agent sets `keep`."""
        if self._has_served and not self.keeps:
            await self.stop()

    async def record_hang(self) -> None:
        if self._server:
            self._has_hung = True
            await self._server.record_hang()

    async def stop(self) -> None:
        process, self.process, self._served_model = self._server, None, None
        self.keeps = self._has_served = False
        has_hung, self._has_hung = self._has_hung, False
        if isinstance(process, Child) and not has_hung:
            await process.end_in_order(self._config.timeouts.exit)
        elif process:
            await process.end()
        self._rendezvous.drop_waiting()

    async def close(self) -> None:
        await self.stop()
        await self._rendezvous.close()

    @property
    def _server(self) -> Child | ServedProcess | None:
        return self.process or self._served_model

    def _holds(self, name: str) -> bool:
        return self._name == name and self._server is not None and self._server.exit is None

    async def _start(self, name: str, agent: Agent) -> None:
        address, timeouts = self._rendezvous.address, self._config.timeouts
        job = make_job(ServerJob, address=address, agent=agent_job(name, agent), timeouts=timeouts)
        output = self._supervisor.new_output("model")
        self.keeps = bool(agent.keep)
        self.process = await self._supervisor.start_worker(
            "model",
            agent.python,
            "server",
            job,
            output,
            pass_fds=agent.terminal_descriptors,
            env=self.environment(agent),
            cwd=agent.cwd,
            shell=agent.shell,
        )

    async def _dial(self, name: str) -> socket.socket:
        if not self._server:
            if self._served_models is None:
                raise Fault(Cause.SERVE_UNREACHABLE, "`loopd serve` can reach only the slots on the daemon's own host")
            self._served_model = await self._served_models.start(name, self._rendezvous, self._supervisor.events)
            self.keeps = bool(self._served_model.keep)
        connection = await first(self._rendezvous.take(), self._fail_on_death())
        self._has_served, self._has_hung = True, False
        return connection

    async def _fail_on_death(self) -> NoReturn:
        assert self._server
        raise Fault(Cause.MODEL_EXITED, f"before it connected, the model server {await self._server.exited()}")
