"""The streaming port: a client opens one connection for each stream, names it, and then only reads."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from loopd.practice.protocol import STREAM_ID

BACKLOG_LIMIT = 256 * 2**20  # bytes that a subscriber may leave unread
SUBSCRIBE_PATIENCE = 2.0


class Streams:
    def __init__(self, greeting: Callable[[int], bytes]) -> None:
        self._greeting = greeting
        self._subscribers: dict[int, list[asyncio.StreamWriter]] = defaultdict(list)
        self._expected: set[int] = set()
        self._all_here = asyncio.Event()

    def has_subscriber(self, stream: int) -> bool:
        return bool(self._subscribers.get(stream))

    def publish(self, stream: int, message: bytes) -> None:
        for writer in self._subscribers.get(stream, ()):
            if writer.transport.get_write_buffer_size() > BACKLOG_LIMIT:
                print(f"Dropped a subscriber of stream {stream}, which has stopped reading", flush=True)
                writer.transport.abort()
            elif not writer.is_closing():
                writer.write(memoryview(message))

    def expect(self, stream: int) -> None:
        self._expected.add(stream)
        self._all_here.clear()

    def forget(self, stream: int) -> None:
        self._expected.discard(stream)
        if not self._expected:
            self._all_here.set()

    async def wait_for_expected(self) -> None:
        """Subscribing is asynchronous: a tick straight after `listen()` would lose its measurement."""
        if self._expected:
            try:
                await asyncio.wait_for(self._all_here.wait(), SUBSCRIBE_PATIENCE)
            except TimeoutError:
                print(f"Going on without streams {sorted(self._expected)}, which nobody subscribed to", flush=True)
                self._expected.clear()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        (stream,) = STREAM_ID.unpack(await reader.readexactly(STREAM_ID.size))
        self._subscribers[stream].append(writer)
        try:
            writer.write(self._greeting(stream))
            self.forget(stream)
            await reader.read(1)
        finally:
            self._subscribers[stream].remove(writer)
