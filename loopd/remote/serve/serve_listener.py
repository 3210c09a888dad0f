"""Where model servers that were started by hand connect: a Unix socket and, if the config asks for it, a TCP port.

There are two kinds of caller. `loopd serve` opens a link, which over TCP needs the run's token. Each model server
process that it starts sends a wire hello with a ticket, which directs its connections to one slot.
"""

import asyncio
import contextlib
import socket
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from loopd.config.fingerprint import digest
from loopd.config.settings import Config
from loopd.config.simulator import split_endpoint
from loopd.contract import wire
from loopd.errors import InputError, did_you_mean
from loopd.process.event_sink import EventSink
from loopd.process.waiting import within
from loopd.remote import token
from loopd.remote.link import Answer, Broken, Goodbye, Link
from loopd.remote.serve.messages import MESSAGES, SILENCE_SECONDS, SOCKET_NAME, Introduction
from loopd.remote.serve.served_model import ServedModel
from loopd.slot.model.rendezvous import HELLO_SECONDS, CallerRefused, Listener, Rendezvous, read_hello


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
        self._configs: dict[str, str] = {}
        self._token = ""
        self._served_models: dict[ServedModel, asyncio.Task[None]] = {}
        self._idle: defaultdict[str, asyncio.Queue[ServedModel]] = defaultdict(asyncio.Queue)

    @contextlib.asynccontextmanager
    async def open(self, is_finished: Callable[[], bool]) -> AsyncIterator[None]:
        """Listens only if an agent is served by hand. `loopd serve` is told to exit only if the run is finished."""
        async with contextlib.AsyncExitStack() as closing:
            closing.push_async_callback(self._disconnect_all, is_finished)
            if self._agents:
                for listener in self._listeners():
                    closing.push_async_callback(Listener(listener, self._events, self._admit).close)
            yield

    async def start(self, name: str, rendezvous: Rendezvous, events: EventSink) -> ServedModel:
        """Wait for a free `loopd serve` of this agent, and have it start a model server for `rendezvous`."""
        if self._idle[name].empty():
            events.note("serve", f"no `loopd serve` of {name} is free. Start one for this slot", "warning")
        while True:
            served = await self._idle[name].get()
            try:
                with contextlib.suppress(Broken):  # `_listen_to` logs the loss.
                    await served.start(rendezvous, events)
                    return served
            except asyncio.CancelledError:
                served.drop("the daemon cancelled the start of a model server")  # `loopd serve` connects again.
                raise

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

    async def _admit(self, connection: socket.socket) -> None:
        if not wire.MAGIC.startswith(await within(HELLO_SECONDS, _peek(connection))):
            return await self._admit_link(connection)
        hello = await within(HELLO_SECONDS, read_hello(connection))
        for served in self._served_models:
            if served.rendezvous and token.matches(hello.token, served.ticket):
                return served.rendezvous.add(connection, hello)
        raise CallerRefused("it has no ticket from this daemon. If it is a `loopd serve`, use one version at both ends")

    async def _admit_link(self, connection: socket.socket) -> None:
        # Only the daemon's owner can reach the Unix socket, so it needs no token.
        secret = "" if connection.family == socket.AF_UNIX else self._token
        link = await Link[Answer].accept(connection, secret, MESSAGES, SILENCE_SECONDS)
        with link.closed_on_error():
            if not isinstance(agent := await link.receive(), Introduction):
                raise CallerRefused("it has the token, but is not a `loopd serve`")
            if refusal := self._refusal(agent):
                link.send(Goodbye(refusal=refusal))
                raise CallerRefused(refusal)
        served = ServedModel(agent, link, self._config.timeouts.kill, self._idle[agent.name])
        self._served_models[served] = asyncio.create_task(self._listen_to(served))

    def _refusal(self, agent: Introduction) -> str | None:
        """Why this `loopd serve` is refused, if it is.

        All servers of an agent must have the same file and config. The first server sets both, unless the run's config
        names the file.
        """
        if agent.name not in self._agents:
            hint = did_you_mean(agent.name[:80], self._agents)
            return f"the run has no agent {agent.name!r:.80} with by_hand = true.{hint}".removesuffix(".")
        if self._digests.setdefault(agent.name, agent.digest) != agent.digest:
            return f"its {agent.file} differs from the file of {agent.name} in this run. Serve the same file"
        if self._configs.setdefault(agent.name, agent.config) != agent.config:
            return f"its config differs from that of the first `loopd serve` of {agent.name}. Give both the same text"
        return None

    async def _listen_to(self, served: ServedModel) -> None:
        agent = served.agent
        who = f"`loopd serve` of {agent.name} on {agent.host}"
        self._events.note("serve", f"{who} has connected", **agent.model_dump(exclude={"message", "name", "waited"}))
        if (stated := self._agents[agent.name].config) and stated != agent.config:
            self._events.note("serve", f"{who} has config = {agent.config!r}, not {stated!r}", "warning")
        self._idle[agent.name].put_nowait(served)
        await served.listen()
        self._events.note("serve", f"{who} was lost: {served.lost}", "warning")
        del self._served_models[served]

    async def _disconnect_all(self, is_finished: Callable[[], bool]) -> None:
        for served, listening in self._served_models.items():
            if is_finished():
                served.link.send(Goodbye())
            served.drop("the daemon is stopping")
            listening.cancel()
        await asyncio.gather(*self._served_models.values(), return_exceptions=True)


async def _peek(connection: socket.socket) -> bytes:
    """The first byte, which is left unread."""
    readable = asyncio.Event()
    asyncio.get_running_loop().add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        asyncio.get_running_loop().remove_reader(connection)
    return connection.recv(1, socket.MSG_PEEK)
