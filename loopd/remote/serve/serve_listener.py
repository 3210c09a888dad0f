"""Where model servers that were started by hand reach the run: a Unix socket and, if the config asks, a TCP port.

A `loopd serve` becomes a guest: over TCP by showing the run's token, while only the daemon's owner can reach the Unix
socket. Each process that a guest starts shows a ticket, which leads its connections to one slot. Any other caller is
turned away before a slot hears of it.
"""

import asyncio
import contextlib
import functools
import socket
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from loopd.config.plan import digest
from loopd.config.settings import Config
from loopd.config.simulator import split_endpoint
from loopd.contract import wire
from loopd.errors import InputError, did_you_mean
from loopd.journal.writer import encode
from loopd.process.event_sink import EventSink
from loopd.process.waiting import within
from loopd.remote import token
from loopd.remote.serve.messages import MAX_LINE, SOCKET_NAME, Introduction, Request
from loopd.remote.serve.served_model import ServedModel, ServedProcess
from loopd.slot.rendezvous import HELLO_SECONDS, Door, Rendezvous, TurnedAway


class ServeListener:
    def __init__(self, config: Config, run_folder: Path, sockets: Path, events: EventSink) -> None:
        self._config = config
        self._run_folder = run_folder
        self._address = sockets / SOCKET_NAME
        self._events = events
        self._agents = {name: agent for name, agent in config.agents.items() if agent.by_hand}
        self._digests = {
            name: digest(agent.file.read_bytes())
            for name, agent in self._agents.items()
            if "file" in agent.model_fields_set
        }
        self._token = ""
        self._served_models: dict[ServedModel, asyncio.Task[None]] = {}
        self._idle: defaultdict[str, asyncio.Queue[ServedModel]] = defaultdict(asyncio.Queue)
        self._tickets: dict[str, Rendezvous] = {}

    @contextlib.asynccontextmanager
    async def open(self, is_finished: Callable[[], bool]) -> AsyncIterator[None]:
        """Listens only if an agent is served by hand. The guests of a run that is not finished wait for its resume."""
        async with contextlib.AsyncExitStack() as closing:
            closing.push_async_callback(self._see_off, is_finished)
            if self._agents:
                for listener in self._listeners():
                    closing.push_async_callback(Door(listener, self._events, self._admit, _tell_why).close)
            yield

    async def start(self, name: str, rendezvous: Rendezvous, events: EventSink) -> ServedProcess:
        """Wait for a free guest that serves this agent, and have it start a model server that dials `rendezvous`."""
        if self._idle[name].empty():
            events.note("serve", f"no `loopd serve` of {name} is free. Start one for this slot", "warning")
        while True:
            served, ticket = await self._idle[name].get(), token.new_token()
            self._tickets[ticket] = rendezvous
            try:
                return await served.start(ticket, events, functools.partial(self._take_back, name, served, ticket))
            except ConnectionError:
                del self._tickets[ticket]
            except asyncio.CancelledError:
                del self._tickets[ticket]
                served.drop("was in the middle of a start that the daemon gave up")  # It dials again.
                raise

    def _take_back(self, name: str, served: ServedModel, ticket: str) -> None:
        del self._tickets[ticket]
        self._idle[name].put_nowait(served)

    def _listeners(self) -> list[socket.socket]:
        listeners = []
        if address := self._config.serve.listen:
            self._token = token.run_token(self._run_folder)
            try:
                listeners.append(socket.create_server(split_endpoint(address)))
            except OSError as error:
                raise InputError(
                    f"serve.listen: cannot listen on {address}: {error.strerror}. Name a free port of this host."
                ) from error
            self._events.note("serve", f"listening for `loopd serve` on {address}")
        return [*listeners, socket.create_server(str(self._address), family=socket.AF_UNIX)]

    async def _admit(self, connection: socket.socket, hello: wire.Hello) -> None:
        for ticket, rendezvous in self._tickets.items():
            if token.matches(hello.token, ticket):
                await rendezvous.admit(connection, hello)
                return
        if connection.family != socket.AF_UNIX and not token.matches(hello.token, self._token):
            raise TurnedAway("its token is not this run's")
        if hello.agent not in self._agents:
            hint = did_you_mean(hello.agent[:80], self._agents)
            raise TurnedAway(f"the run has no agent {hello.agent!r:.80} with by_hand = true.{hint}".removesuffix("."))
        reader, writer = await asyncio.open_connection(sock=connection.dup(), limit=MAX_LINE)
        with contextlib.ExitStack() as on_refusal:
            on_refusal.callback(writer.close)
            agent = await _introduction(reader)
            self._check_file(hello.agent, agent)
            on_refusal.pop_all()
        connection.close()
        served = ServedModel(agent, reader, writer, self._config.timeouts.kill)
        self._served_models[served] = asyncio.create_task(self._attend(hello.agent, served))

    def _check_file(self, name: str, served: Introduction) -> None:
        """One file drives under a name: that of the run's config or, if it names none, the first that is served."""
        if self._digests.setdefault(name, served.digest) != served.digest:
            raise TurnedAway(f"its {served.file} differs from the file of {name} in this run. Serve the same file")

    async def _attend(self, name: str, served: ServedModel) -> None:
        who = f"`loopd serve` of {name} on {served.agent.host}"
        self._events.note("serve", f"{who} has arrived", **served.agent.model_dump(exclude={"event"}))
        if (stated := self._agents[name].config) and stated != served.agent.config:
            self._events.note("serve", f"{who} has config = {served.agent.config!r}, not {stated!r}", "warning")
        served.tell(Request(do="wait"))
        self._idle[name].put_nowait(served)
        how = await served.listen()
        self._events.note("serve", f"{who} {how}", "warning")
        del self._served_models[served]

    async def _see_off(self, is_finished: Callable[[], bool]) -> None:
        for served, attending in self._served_models.items():
            if is_finished():
                served.tell(Request(do="leave"))
            attending.cancel()
        await asyncio.gather(*self._served_models.values(), return_exceptions=True)


async def _introduction(reader: asyncio.StreamReader) -> Introduction:
    try:
        return Introduction.model_validate_json(await within(HELLO_SECONDS, reader.readline()))
    except ValueError as error:
        raise TurnedAway("it has the token, but does not speak as `loopd serve` does") from error


def _tell_why(reason: str) -> bytes:
    return encode(Request(do="go_away", text=reason))
