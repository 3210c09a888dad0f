"""The socket that a slot's model server dials. It listens for as long as the slot lives, so no dial is ever missed."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

from loopd.contract import wire
from loopd.process.event_sink import EventSink
from loopd.process.waiting import within

HELLO_SECONDS = 30
MAX_CALLERS = 64
"""That have yet to say hello. One more displaces the oldest, so that silent strangers cannot use up the descriptors."""
REFUSALS_LOGGED = 16


class TurnedAway(Exception):
    """The caller is not welcome, for this reason."""


class Door:
    """Reads each caller's hello, and hands the connection to `admit`, which may raise `TurnedAway`."""

    def __init__(
        self,
        listener: socket.socket,
        events: EventSink,
        admit: Callable[[socket.socket, wire.Hello], Awaitable[None]],
        farewell: Callable[[str], bytes] = lambda reason: b"",
    ) -> None:
        self._listener, self._events, self._admit, self._farewell = listener, events, admit, farewell
        self._callers: dict[socket.socket, asyncio.Task[None]] = {}
        self._refusals = 0
        listener.setblocking(False)
        asyncio.get_running_loop().add_reader(listener, self._accept)

    async def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()
        for greeting in self._callers.values():
            greeting.cancel()
        await asyncio.gather(*self._callers.values(), return_exceptions=True)

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError as error:
            self._log_refusal(f"it could not be accepted: {error}")
            return
        if len(self._callers) >= MAX_CALLERS:
            self._callers.pop(next(iter(self._callers))).cancel()
            self._log_refusal(f"it was the slowest of {MAX_CALLERS} to say hello")
        connection.setblocking(False)
        self._callers[connection] = greeting = asyncio.create_task(self._greet(connection))
        greeting.add_done_callback(lambda _: self._forget(connection, greeting))

    def _forget(self, connection: socket.socket, greeting: asyncio.Task[None]) -> None:
        self._callers.pop(connection, None)
        if greeting.cancelled():
            connection.close()

    async def _greet(self, connection: socket.socket) -> None:
        try:
            await self._admit(connection, await within(HELLO_SECONDS, read_hello(connection)))
        except (TurnedAway, wire.WireError, OSError, EOFError) as error:
            self._log_refusal(str(error))
            with connection, contextlib.suppress(OSError):  # It need not stay to hear why.
                connection.send(self._farewell(str(error)))

    def _log_refusal(self, reason: str) -> None:
        """A flood must not fill the log, so after the first few only the 32nd, the 64th and so on are told."""
        self._refusals += 1
        if self._refusals <= REFUSALS_LOGGED or self._refusals.bit_count() == 1:
            so_far = f" ({self._refusals} so far)" if self._refusals >= REFUSALS_LOGGED else ""
            self._events.note("refused", f"a caller was turned away{so_far}: {reason}", "warning")


class Rendezvous:
    def __init__(self, address: Path, events: EventSink) -> None:
        self.address = address
        self.dials = 0
        self._events = events
        self._greeted: asyncio.Queue[socket.socket] = asyncio.Queue()
        self._door = Door(socket.create_server(str(address), family=socket.AF_UNIX), events, self.admit)

    async def admit(self, connection: socket.socket, hello: wire.Hello) -> None:
        self.dials += 1
        self._events.note("dialled", f"the model server of {hello.agent} dialled", pid=hello.pid)
        self._greeted.put_nowait(connection)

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
        await self._door.close()
        self.address.unlink(missing_ok=True)
        self.drop_waiting()


async def read_hello(connection: socket.socket) -> wire.Hello:
    """Takes the hello and not a byte more: the rest is the route child's."""
    length = wire.hello_length(await _read_exactly(connection, wire.HEADER.size))
    return wire.decode_hello(await _read_exactly(connection, length))


async def _read_exactly(connection: socket.socket, length: int) -> bytes:
    data = b""
    while len(data) < length:
        if not (more := await asyncio.get_running_loop().sock_recv(connection, length - len(data))):
            raise EOFError("it hung up before its hello")
        data += more
    return data


def _is_open(connection: socket.socket) -> bool:
    """A model server says nothing after its hello, so there is something to read only once it has gone."""
    try:
        connection.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
