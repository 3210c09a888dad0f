"""The socket to which a slot's model server connects.

It listens for the slot's whole life, so no connection is missed.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

from loopd.contract import wire
from loopd.control import sockets
from loopd.journal.facts import ModelDialled
from loopd.process.event_sink import EventSink
from loopd.process.waiting import within

HELLO_SECONDS = 30
MAX_CALLERS = 64
"""How many connections may wait to be admitted.

A further connection closes the oldest, so that silent connections cannot use up the file descriptors.
"""
REFUSALS_LOGGED = 16


class CallerRefused(ConnectionError):
    """The other end of a connection is not the expected process."""


class Listener:
    """Passes each connection to `admit`, which may raise `CallerRefused`.

    To keep a connection, `admit` must `dup()` it.
    """

    def __init__(
        self,
        listener: socket.socket,
        events: EventSink,
        admit: Callable[[socket.socket], Awaitable[None]],
        max_callers: int = MAX_CALLERS,
    ) -> None:
        self._listener, self._events, self._admit, self._max_callers = listener, events, admit, max_callers
        self._callers: dict[socket.socket, asyncio.Task[None]] = {}
        self._refusals = 0
        self._keeping: asyncio.Task[None] | None = None
        self._listen()
        if listener.family == socket.AF_UNIX:
            keeping = sockets.keep_listening(Path(listener.getsockname()), self._replace, self._warn)
            self._keeping = asyncio.create_task(keeping)

    async def close(self) -> None:
        if self._keeping:
            self._keeping.cancel()
        self._stop_listening()
        for admitting in self._callers.values():
            admitting.cancel()
        await asyncio.gather(*self._callers.values(), return_exceptions=True)

    def _listen(self) -> None:
        self._listener.setblocking(False)
        asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def _stop_listening(self) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()

    async def _replace(self, listener: socket.socket) -> None:
        self._stop_listening()
        self._listener = listener
        self._listen()

    def _warn(self, text: str) -> None:
        self._events.note("socket", text, "warning")

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError as error:
            self._log_refusal(f"it could not be accepted: {error}")
            return
        if len(self._callers) >= self._max_callers:
            self._callers.pop(next(iter(self._callers))).cancel()
            self._log_refusal(
                f"it was the oldest of {self._max_callers} connections that had not identified themselves"
            )
        connection.setblocking(False)
        self._callers[connection] = asyncio.create_task(self._admit_or_log(connection))
        self._callers[connection].add_done_callback(lambda _: self._forget(connection))

    def _forget(self, connection: socket.socket) -> None:
        self._callers.pop(connection, None)
        connection.close()

    async def _admit_or_log(self, connection: socket.socket) -> None:
        try:
            await self._admit(connection)
        except (wire.WireError, OSError) as error:
            self._log_refusal(str(error))

    def _log_refusal(self, reason: str) -> None:
        """Log the first few refusals, and then only the 32nd, the 64th and so on, so that they cannot fill the log."""
        self._refusals += 1
        if self._refusals <= REFUSALS_LOGGED or self._refusals.bit_count() == 1:
            so_far = f" ({self._refusals} so far)" if self._refusals >= REFUSALS_LOGGED else ""
            self._events.note("refused", f"a connection was refused{so_far}: {reason}", "warning")


class Rendezvous:
    def __init__(self, address: Path, events: EventSink) -> None:
        self.address = address
        self.dials = 0
        self._events = events
        self._greeted: asyncio.Queue[socket.socket] = asyncio.Queue()
        self._listener = Listener(sockets.listen(address), events, self._admit)

    async def _admit(self, connection: socket.socket) -> None:
        self.add(connection, await within(HELLO_SECONDS, read_hello(connection)))

    def add(self, connection: socket.socket, hello: wire.Hello) -> None:
        self.dials += 1
        self._events.state(ModelDialled(hello.pid), f"the model server of {hello.agent} connected")
        self._greeted.put_nowait(connection.dup())

    async def take(self) -> socket.socket:
        """The next connection whose model server is still there, for one attempt."""
        while not _is_open(connection := await self._greeted.get()):
            connection.close()
        connection.setblocking(True)
        return connection

    def drop_waiting(self) -> None:
        while not self._greeted.empty():
            self._greeted.get_nowait().close()

    async def close(self) -> None:
        await self._listener.close()
        self.address.unlink(missing_ok=True)
        self.drop_waiting()


async def read_hello(connection: socket.socket) -> wire.Hello:
    """Read only the hello, because the route process reads everything after it."""
    length = wire.hello_length(await _read_exactly(connection, wire.HEADER.size))
    return wire.decode_hello(await _read_exactly(connection, length))


async def _read_exactly(connection: socket.socket, length: int) -> bytes:
    data = b""
    while len(data) < length:
        if not (more := await asyncio.get_running_loop().sock_recv(connection, length - len(data))):
            raise CallerRefused("it was closed before it identified itself")
        data += more
    return data


def _is_open(connection: socket.socket) -> bool:
    """A model server sends nothing after its hello, so the socket is readable only after the server has gone."""
    try:
        connection.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
