"""`loopd serve`: it finds a run's daemon, and starts, watches and ends a model server as that daemon asks."""

import asyncio
import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.plan import digest
from loopd.config.timeouts import Timeouts
from loopd.contract import wire
from loopd.contract.words import Wait
from loopd.errors import Fault, InputError
from loopd.journal import events as ev
from loopd.journal.facts import Fact
from loopd.journal.writer import encode
from loopd.process.children import Child, Supervisor
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import OrphanReaper, orphan_reaper
from loopd.process.waiting import STEP, first, within
from loopd.remote.serve.messages import MAX_LINE, Death, Introduction, Paused, Reply, Request
from loopd.slot.model_server import agent_job

# A daemon whose host has died sends no goodbye. After this much silence, the kernel asks whether it is still there.
KEEPALIVE_SECONDS = 30


@dataclass(frozen=True)
class Destination:
    address: str | tuple[str, int]
    """A Unix socket's path, or a host and a port."""
    token: str


@dataclass(frozen=True)
class Service:
    name: str
    agent: Agent
    timeouts: Timeouts
    folder: Path
    """For the model server's output, and for the folders of attempts that this host cannot see."""
    find: Callable[[], Destination]
    """Raises OSError while there is no daemon to dial."""
    tell: Callable[[str], None]


async def serve(service: Service) -> bool:
    """True once the run is finished. False if no daemon came, or on a signal."""
    interrupted = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, interrupted.set)

    async def interruption() -> bool:
        await interrupted.wait()
        service.tell("Stopped. An attempt that was being driven is made again when a model server is back.")
        return False

    with orphan_reaper(service.timeouts.kill) as reaper:
        return await first(_Server(service, reaper).run(), interruption())


class _Server:
    def __init__(self, service: Service, reaper: OrphanReaper) -> None:
        self._service = service
        self._events = EventSink(self._deliver, slot=0)
        self._supervisor = Supervisor(self._events, reaper, service.folder, service.timeouts.kill)
        self._writer: asyncio.StreamWriter | None = None
        self._backlog: list[Fact] = []
        self._process: Child | None = None
        self._watching: asyncio.Task[None] | None = None
        self._obstacle = ""

    async def run(self) -> bool:
        window = self._service.timeouts.redial
        while True:
            self._backlog.clear()
            try:
                call = await self._events.wait(Wait.REDIAL, "daemon", window, self._dial())
            except TimeoutError:
                self._service.tell(f"No daemon answered within timeouts.redial = {window:g} s: {self._obstacle}.")
                return False
            with contextlib.closing(call.writer):
                if await self._attend(call):
                    self._service.tell("The run is finished.")
                    return True
            self._service.tell("The daemon has gone, and its run is not finished. Waiting for it to resume.")

    async def _dial(self) -> "_Call":
        """Until a daemon has answered: a tunnel accepts a connection whether or not there is one behind it."""
        while True:
            try:
                with contextlib.ExitStack() as on_failure:
                    call = await _Call.place(self._service)
                    on_failure.callback(call.writer.close)
                    await call.next_request()
                    on_failure.pop_all()
                    return call
            except OSError as error:
                self._obstacle = str(error)
            await asyncio.sleep(STEP)

    async def _attend(self, call: "_Call") -> bool:
        self._service.tell("Connected to the daemon.")
        self._writer = call.writer
        call.writer.writelines(map(encode, self._backlog))
        try:
            while (request := await call.next_request()).do != "leave":
                await self._obey(request, call.destination)
                self._send(Reply(utc=time.time()))
        except ConnectionError:
            return False
        finally:
            self._writer = None
            await self._stop()
        return True

    async def _obey(self, request: Request, destination: Destination) -> None:
        if request.do in ("start", "stop"):
            await self._stop()
        if request.do == "start":
            await self._start(Destination(destination.address, request.text))
        if request.do == "record_hang" and self._process:
            await self._process.record_hang()

    async def _start(self, destination: Destination) -> None:
        service, agent = self._service, self._service.agent
        job = {
            "address": destination.address,
            "token": destination.token,
            "agent": agent_job(service.name, agent),
            "timeouts": service.timeouts.model_dump(),
            "own_folder": str(service.folder),
        }
        output = self._supervisor.new_output("model")
        try:
            self._process = await self._supervisor.start_worker(
                "model", agent.python, "server", job, output, env=agent.env, cwd=agent.cwd
            )
        except Fault as fault:
            raise InputError(f"agents.{service.name}: {fault}. Correct python or cwd.") from fault
        service.tell(f"Started a model server, pid {self._process.pid}. Its output is in {output}")
        self._watching = asyncio.create_task(self._watch(self._process))

    async def _watch(self, process: Child) -> None:
        paused = False
        while process.status is None:
            if process.is_stopped() != paused:
                self._send(Paused(paused=(paused := not paused)))
            with contextlib.suppress(TimeoutError):
                await within(STEP, process.exited())
        death = Death(exit=await process.exited())
        await process.end()  # What it reported comes before its death.
        self._send(death)

    async def _stop(self) -> None:
        if self._process and self._watching:
            await self._process.end()
            await self._watching
        self._process = None

    def _deliver(self, event: ev.Event) -> None:
        """Processes are left out: a daemon must not take a pid of this host for one that it started."""
        if isinstance(event, ev.Note) and event.level == "warning":
            self._service.tell(f"Warning: {event.text}")
        if isinstance(event, ev.ProcessEnded) and not event.by_daemon and self._process:
            self._service.tell(f"The model server {self._process.exit}.")
        if not isinstance(event, ev.ProcessStarted | ev.ProcessEnded):
            self._send(event)

    def _send(self, line: Fact) -> None:
        if self._writer is None:
            self._backlog.append(line)
        elif not self._writer.is_closing():
            self._writer.write(encode(line))


@dataclass(frozen=True)
class _Call:
    destination: Destination
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def place(cls, service: Service) -> "_Call":
        destination, agent = service.find(), service.agent
        hello = wire.Hello(wire.VERSION, service.name, os.getpid(), time.time(), destination.token)
        introduction = Introduction(
            host=socket.gethostname(),
            file=str(agent.file),
            digest=digest(agent.file.read_bytes()),
            config=agent.config,
            keep=agent.keep,
        )
        if isinstance(destination.address, str):
            reader, writer = await asyncio.open_unix_connection(destination.address, limit=MAX_LINE)
        else:
            reader, writer = await asyncio.open_connection(*destination.address, limit=MAX_LINE)
            connection = writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
                connection.setsockopt(socket.IPPROTO_TCP, option, KEEPALIVE_SECONDS)
        writer.write(wire.encode_hello(hello) + encode(introduction))
        return cls(destination, reader, writer)

    async def next_request(self) -> Request:
        """Raises ConnectionError when the daemon has gone."""
        try:
            if not (line := await self.reader.readline()):
                raise ConnectionError("it hung up")
            request = Request.model_validate_json(line)
        except OSError as error:
            raise ConnectionError(str(error)) from error
        except ValueError as error:
            raise InputError("What answers there is not a loopd daemon. Give the run's serve.listen.") from error
        if request.do == "go_away":
            raise InputError(f"The daemon turned this model server away: {request.text}.")
        return request
