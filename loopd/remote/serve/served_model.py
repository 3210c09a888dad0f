"""The daemon's end of a `loopd serve`. It cannot signal that host's processes, so it asks."""

import asyncio
import contextlib
from collections.abc import Callable

from loopd.journal.events import Event, WaitBegan, WaitEnded
from loopd.journal.writer import encode
from loopd.judge.evidence import Exit
from loopd.process.event_sink import EventSink
from loopd.process.waiting import first, within
from loopd.remote import clock
from loopd.remote.serve.messages import TOLD, Death, Introduction, Paused, Reply, Request

# For a reply, on top of `timeouts.kill`.
REPLY_SECONDS = 10


class ServedModel:
    """A `loopd serve` that has shown the token. A slot takes it for as long as one model server process lives."""

    def __init__(
        self, agent: Introduction, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, grace: float
    ) -> None:
        self.agent = agent
        self.offset = clock.Offset()
        self.lost = False
        self.process: ServedProcess | None = None
        self._reader, self._writer = reader, writer
        self._patience = grace + REPLY_SECONDS
        self._replies: asyncio.Queue[Reply] = asyncio.Queue()
        self._unanswered = 0
        self._gone = asyncio.Event()
        self._backlog: list[Event] = []

    async def listen(self) -> str:
        """Until the guest is gone. Returns how it went."""
        how = "hung up"
        try:
            while line := await self._reader.readline():
                self._hear(line)
        except (OSError, ValueError) as error:
            how = f"broke off: {error!s:.200}"
        finally:
            self.drop(how)
        return how

    async def start(self, ticket: str, events: EventSink, on_end: Callable[[], None]) -> "ServedProcess":
        """Raises ConnectionError if the guest is gone. Clocks drift, so the offset is measured each time."""
        self.offset = await clock.measure(lambda: self.ask(Request(do="tell_time")))
        text = f"the model server is a `loopd serve` on {self.agent.host}, whose clock is {self.offset}"
        events.note("clock", text, offset=self.offset.seconds, error=self.offset.error)
        while self._backlog:
            EventSink(events.deliver, events.slot).emit(self.offset.correct(self._backlog.pop(0)), "model")
        self.process = process = ServedProcess(self, events, on_end)
        await self.ask(Request(do="start", text=ticket))
        return process

    async def ask(self, request: Request) -> float:
        """The guest's time when it had done it. One that does not reply is dropped, with ConnectionError."""
        self.tell(request)
        self._unanswered += 1
        with contextlib.suppress(TimeoutError):
            if reply := await within(self._patience, first(self._last_reply(), self._until_gone())):
                return reply.utc
        self.drop(f"did not reply within {self._patience:g} s")
        raise ConnectionError("`loopd serve` is gone")

    def tell(self, request: Request) -> None:
        if not self.lost:
            self._writer.write(encode(request))

    def drop(self, how: str) -> None:
        self.lost = True
        self._gone.set()
        self._writer.close()
        if self.process:
            self.process.die(Exit(status=None, last_words=f"its `loopd serve` {how}"))

    async def _last_reply(self) -> Reply:
        """Passes over the replies to requests that were cancelled."""
        while True:
            reply = await self._replies.get()
            self._unanswered -= 1
            if not self._unanswered:
                return reply

    async def _until_gone(self) -> Reply | None:
        await self._gone.wait()
        return None

    def _hear(self, line: bytes) -> None:
        match told := TOLD.validate_json(line):
            case Reply():
                self._replies.put_nowait(told)
            case Paused() | Death():
                if self.process:
                    self.process.hear(told)
            case _ if self.process:
                self.process.log(self.offset.correct(told))
            case _:
                self._backlog.append(told)


class ServedProcess:
    """A model server process on a guest. For a slot it has the methods of a child."""

    def __init__(self, served_model: ServedModel, events: EventSink, on_end: Callable[[], None]) -> None:
        self.keep = served_model.agent.keep
        self.exit: Exit | None = None
        self._served_model = served_model
        self._events = events
        self._on_end = on_end
        self._paused = False
        self._dead = asyncio.Event()
        self._open_waits: set[str] = set()

    async def exited(self) -> Exit:
        await self._dead.wait()
        assert self.exit
        return self.exit

    def is_stopped(self) -> bool:
        """A host that is out of reach is as silent as a stopped process, and as little the agent's fault."""
        return self._paused or self._served_model.lost

    async def record_hang(self) -> None:
        await self._ask(Request(do="record_hang"))

    async def end(self) -> None:
        await self._ask(Request(do="stop"))
        self._served_model.process = None
        self._on_end()

    def hear(self, news: Paused | Death) -> None:
        if isinstance(news, Paused):
            self._paused = news.paused
        else:
            self.die(news.exit)

    def log(self, event: Event) -> None:
        if isinstance(event, WaitBegan):
            self._open_waits.add(event.wait)
        elif isinstance(event, WaitEnded):
            self._open_waits.discard(event.wait)
        self._events.emit(event, "model")

    def die(self, death: Exit) -> None:
        self.exit = self.exit or death
        self._dead.set()
        while self._open_waits:
            self._events.emit(WaitEnded(wait=self._open_waits.pop(), how="failed", detail="the process ended"), "model")

    async def _ask(self, request: Request) -> None:
        with contextlib.suppress(ConnectionError):  # The reception logs a guest's loss.
            await self._served_model.ask(request)
