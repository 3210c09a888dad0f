"""`loopd serve`: it finds a run's daemon, and starts, watches and ends a model server as that daemon asks."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.fingerprint import digest
from loopd.config.timeouts import Timeouts
from loopd.contract.jobs import ServerJob
from loopd.contract.words import Wait
from loopd.errors import Fault, InputError
from loopd.journal import events as ev
from loopd.journal.values import Frozen
from loopd.process.children import Child, Supervisor
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import OrphanReaper, orphan_reaper
from loopd.process.waiting import STEP, first, within
from loopd.remote.link import Address, Answer, Broken, Goodbye, Happened, Link
from loopd.remote.serve.messages import MESSAGES, SILENCE_SECONDS, Introduction, Request, Status
from loopd.slot.jobs import agent_job, make_job
from loopd.slot.model.rendezvous import CallerRefused


@dataclass(frozen=True)
class Destination:
    address: Address
    token: str


@dataclass(frozen=True)
class Service:
    name: str
    agent: Agent
    timeouts: Timeouts
    folder: Path
    """For the model server's output, and for the folders of attempts that this host cannot see."""
    find: Callable[[], Destination]
    """Raises OSError while there is no daemon to connect to."""
    tell: Callable[[str], None]


async def serve(service: Service) -> bool:
    """Return True once the run is finished, and False if no daemon answered or a signal arrived."""
    interrupted = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, interrupted.set)

    async def interruption() -> bool:
        await interrupted.wait()
        service.tell("Stopped. An interrupted route is driven again when a model server connects.")
        return False

    with orphan_reaper(service.timeouts.kill) as reaper:
        return await first(_Server(service, reaper).run(), interruption())


class _Server:
    def __init__(self, service: Service, reaper: OrphanReaper) -> None:
        self._service = service
        self._events = EventSink(self._deliver, slot=0)
        self._supervisor = Supervisor(self._events, reaper, service.folder, service.timeouts.kill)
        self._link: Link[Answer] | None = None
        self._process: Child | None = None
        self._watching: asyncio.Task[None] | None = None
        self._obstacle = ""

    async def run(self) -> bool:
        window = self._service.timeouts.redial
        while True:
            waited: list[ev.Event] = []
            try:
                link, address = await EventSink(waited.append).wait(Wait.REDIAL, "daemon", window, self._dial())
            except TimeoutError:
                self._service.tell(f"No daemon answered within timeouts.redial = {window:g} s: {self._obstacle}.")
                return False
            with contextlib.closing(link):
                link.send(self._introduction(waited))
                if await self._obey(link, address):
                    self._service.tell("The run is finished.")
                    return True
            self._service.tell("The daemon disconnected before the run finished. Waiting for the run to resume.")

    async def _dial(self) -> tuple[Link[Answer], Address]:
        """Also retries if the connection is closed, as a tunnel accepts connections even with no daemon behind it."""
        # A silent daemon may only be paused, so it is given as long as one that has not started.
        silence = max(SILENCE_SECONDS, self._service.timeouts.redial)
        while True:
            try:
                daemon = self._service.find()
                return await Link[Answer].dial(daemon.address, daemon.token, MESSAGES, silence), daemon.address
            except CallerRefused as error:
                raise InputError(
                    f"Cannot use the server at that address: {error}. Check the address and the token."
                ) from error
            except OSError as error:
                self._obstacle = str(error)
            await asyncio.sleep(STEP)

    def _introduction(self, waited: list[ev.Event]) -> Introduction:
        agent = self._service.agent
        return Introduction(
            name=self._service.name,
            host=socket.gethostname(),
            file=str(agent.file),
            digest=digest(agent.file.read_bytes()),
            config=agent.config,
            keep=agent.keep,
            waited=waited,
        )

    async def _obey(self, link: Link[Answer], address: Address) -> bool:
        """True when the run is finished, and False when the link breaks."""
        self._service.tell("Connected to the daemon.")
        self._link = link
        try:
            while isinstance(message := await link.receive(), Request):
                if message.do in ("start", "stop"):
                    await self._stop()
                if message.do == "start":
                    await self._start(Destination(address, message.ticket))
                if message.do == "record_hang" and self._process:
                    await self._process.record_hang()
                link.send(Answer(id=message.id))
        except Broken:
            return False
        finally:
            self._link = None
            await self._stop()
        if isinstance(message, Goodbye) and message.refusal:
            raise InputError(f"The daemon refused this model server: {message.refusal}.")
        return True

    async def _start(self, destination: Destination) -> None:
        service, agent = self._service, self._service.agent
        told = {"agent": agent_job(service.name, agent), "timeouts": service.timeouts, "own_folder": service.folder}
        job = make_job(ServerJob, address=destination.address, token=destination.token, **told)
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
                self._send(Status(paused=(paused := not paused)))
            with contextlib.suppress(TimeoutError):
                await within(STEP, process.exited())
        death = Status(exit=await process.exited())
        await process.end()  # Sends its last reports, which must precede its exit.
        self._send(death)

    async def _stop(self) -> None:
        if self._process and self._watching:
            await self._process.end_in_order(self._service.timeouts.exit)
            await self._watching
        self._process = None

    def _deliver(self, event: ev.Event) -> None:
        """Send an event to the daemon. Process events are left out, as it must not mistake these pids for its own."""
        if isinstance(event, ev.Note) and event.level == "warning":
            self._service.tell(f"Warning: {event.text}")
        if isinstance(event, ev.ProcessEnded) and not event.by_daemon and self._process:
            self._service.tell(f"The model server {self._process.exit}.")
        if not isinstance(event, ev.ProcessStarted | ev.ProcessEnded):
            self._send(Happened(event=event))

    def _send(self, message: Frozen) -> None:
        if self._link:
            self._link.send(message)
