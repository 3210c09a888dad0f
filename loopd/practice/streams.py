"""The streaming port: a client opens one connection for each stream, names it, and then only reads.

As in CARLA, a new subscriber does not receive earlier frames.
"""

import asyncio
from collections import Counter, defaultdict

from loopd.practice.protocol import STREAM_ID

BACKLOG_LIMIT = 256 * 2**20  # bytes that a subscriber may leave unread
SUBSCRIBE_TIMEOUT = 2.0


class Streams:
    def __init__(self) -> None:
        self._subscribers: dict[int, list[asyncio.StreamWriter]] = defaultdict(list)
        self._expected: Counter[int] = Counter()
        self._all_subscribed = asyncio.Event()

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
        self._expected[stream] += 1
        self._all_subscribed.clear()

    def forget(self, stream: int) -> None:
        """Expect one subscriber fewer."""
        self._expected -= Counter([stream])
        if not self._expected:
            self._all_subscribed.set()

    async def wait_for_expected(self) -> None:
        """Clients subscribe asynchronously. Without this wait, they could miss a tick just after `listen()`."""
        if self._expected:
            try:
                await asyncio.wait_for(self._all_subscribed.wait(), SUBSCRIBE_TIMEOUT)
            except TimeoutError:
                print(f"Continuing without streams {sorted(self._expected)}, which nobody subscribed to", flush=True)
                self._expected.clear()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        (stream,) = STREAM_ID.unpack(await reader.readexactly(STREAM_ID.size))
        self._subscribers[stream].append(writer)
        try:
            self.forget(stream)
            await reader.read(1)
        finally:
            self._subscribers[stream].remove(writer)
