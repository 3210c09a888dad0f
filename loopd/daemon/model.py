"""A slot's model server, which stays warm from route to route."""

import socket
import time
from typing import Any, NoReturn

from loopd.config.agent import Agent
from loopd.config.settings import Config
from loopd.daemon.children import Child, Nursery
from loopd.daemon.endings import Fault
from loopd.daemon.reception import Reception
from loopd.daemon.rendezvous import Rendezvous
from loopd.daemon.simulator import dealt
from loopd.daemon.waiting import first


def agent_job(name: str, agent: Agent) -> dict[str, Any]:
    return {"name": name, **agent.model_dump(mode="json")}


class ModelServer:
    def __init__(self, config: Config, nursery: Nursery, slot: int) -> None:
        self.process: Child | None = None
        self.reception: Reception | None = None
        self._config = config
        self._nursery = nursery
        self._gpu = dealt(config.simulator.model_gpus, slot)
        self._rendezvous = Rendezvous(nursery.warden.sockets / f"slot{slot}.sock", nursery.outbox)
        self._name: str | None = None
        self._started = 0.0

    def environment(self, agent: Agent) -> dict[str, str]:
        """For whichever process holds the agent."""
        return ({} if self._gpu is None else {"CUDA_VISIBLE_DEVICES": str(self._gpu)}) | agent.env

    async def connect(self, name: str, agent: Agent) -> socket.socket:
        """A connection for one attempt."""
        if self._name != name or not self.process or self.process.status is not None:
            await self.stop()
            await self._start(name, agent)
        process, timeouts = self.process, self._config.timeouts
        assert process
        try:
            dial = first(self._rendezvous.take(), _fail_on_exit(process))
            return await self._nursery.outbox.wait("connect", "model", timeouts.connect, dial)
        except TimeoutError:
            await process.record_hang()
        # A server that is only slow to start would be just as slow again, so it keeps its head start.
        starting = not self._rendezvous.dials and time.monotonic() - self._started < timeouts.redial
        raise Fault(
            "connect_timeout",
            f"the model server did not dial within {timeouts.connect:g} s. If it is only slow, raise timeouts.connect",
            restart=None if starting and not process.is_stopped() else "model",
        )

    async def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            await process.end()
        self._rendezvous.drop_waiting()

    async def close(self) -> None:
        await self.stop()
        await self._rendezvous.close()

    async def _start(self, name: str, agent: Agent) -> None:
        job = {
            "address": str(self._rendezvous.address),
            "agent": agent_job(name, agent),
            "timeouts": self._config.timeouts.model_dump(),
        }
        self._name, self._started, self._rendezvous.dials = name, time.monotonic(), 0
        output = self._nursery.new_output("model")
        self.process = await self._nursery.start_worker(
            "model", agent.python, "server", job, output, env=self.environment(agent), cwd=agent.cwd
        )


async def _fail_on_exit(process: Child) -> NoReturn:
    await process.exited()
    raise Fault("model_exited", f"before it dialled, the model server {process.obituary()}", restart="model")
