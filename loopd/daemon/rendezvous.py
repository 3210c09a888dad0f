"""The socket that a slot's model server dials. It listens for as long as the slot lives, so no dial is ever missed."""

import asyncio
import socket
from pathlib import Path

from loopd.daemon.outbox import Outbox
from loopd.daemon.waiting import within
from loopd.worker import wire

HELLO_SECONDS = 30


class Rendezvous:
    def __init__(self, address: Path, outbox: Outbox) -> None:
        self.address = address
        self.dials = 0
        self._outbox = outbox
        self._greeted: asyncio.Queue[socket.socket] = asyncio.Queue()
        self._listener = socket.create_server(str(address), family=socket.AF_UNIX)
        self._listener.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())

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
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        self._listener.close()
        self.address.unlink(missing_ok=True)
        self.drop_waiting()

    async def _accept(self) -> None:
        async with asyncio.TaskGroup() as greetings:
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                greetings.create_task(self._greet(connection))

    async def _greet(self, connection: socket.socket) -> None:
        try:
            hello = await within(HELLO_SECONDS, read_hello(connection))
        except (wire.WireError, OSError, EOFError) as error:
            connection.close()
            self._outbox.note("refused", f"a caller was turned away: {error}", "warning")
        else:
            self.dials += 1
            self._outbox.note("dialled", f"the model server of {hello.agent} dialled", pid=hello.pid)
            self._greeted.put_nowait(connection)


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
