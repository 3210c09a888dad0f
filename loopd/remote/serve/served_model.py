"""The daemon's end of a `loopd serve`. The daemon cannot signal that host's processes, so it sends requests."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from loopd.journal.events import Event
from loopd.judge.evidence import Exit
from loopd.process.event_sink import EventSink
from loopd.process.waiting import T, within
from loopd.remote.events import Offset, Unfinished
from loopd.remote.link import Answer, Broken, Happened, Link
from loopd.remote.serve.messages import Introduction, Request, Status

# How long an answer may take, on top of `timeouts.kill`.
ANSWER_SECONDS = 10


class ServedModel:
    """A connected `loopd serve`. A slot takes it for as long as one model server process lives."""

    def __init__(self, agent: Introduction, link: Link[Answer], grace: float) -> None:
        self.agent = agent
        self.link = link
        self.lost = ""
        """Why the link was dropped, once it has been."""
        self.process: ServedProcess | None = None
        self._offset = Offset()
        self._deadline = grace + ANSWER_SECONDS
        self._unlogged = list(agent.waited)

    async def listen(self) -> None:
        """Returns when the link is lost."""
        try:
            while True:
                match await self.link.receive():
                    case Happened(event=event) if self.process:
                        self.process.log(self._offset.correct(event))
                    case Status() as status if self.process:
                        self.process.update(status)
        except Broken as error:
            self.drop(str(error))

    async def start(self, ticket: str, events: EventSink, on_end: Callable[[], None]) -> "ServedProcess":
        """Raises Broken if the link is lost. Clocks drift, so the offset is measured each time."""
        self._offset = offset = await self._answered(self.link.measure_clock())
        text = f"the model server is a `loopd serve` on {self.agent.host}, whose clock is {offset}"
        events.note("clock", text, offset=offset.seconds, error=offset.error)
        while self._unlogged:
            EventSink(events.deliver, events.slot).emit(offset.correct(self._unlogged.pop(0)), "model")
        self.process = process = ServedProcess(self, events, on_end)
        await self._answered(self.link.call(Request(do="start", ticket=ticket)))
        return process

    async def request(self, request: Request) -> None:
        with contextlib.suppress(Broken):  # The listener logs the loss.
            await self._answered(self.link.call(request))

    async def _answered(self, call: Awaitable[T]) -> T:
        """Drops a host that does not answer. A tick's timeout makes a request, so a silent host is always found."""
        try:
            return await within(self._deadline, call)
        except TimeoutError as error:
            self.drop(f"it did not answer within {self._deadline:g} s")
            raise Broken(self.lost) from error

    def drop(self, why: str) -> None:
        self.lost = self.lost or why
        self.link.close()
        if self.process:
            self.process.update(Status(exit=Exit(status=None, last_words=f"its `loopd serve` was lost: {why}")))


class ServedProcess:
    """A model server process that `loopd serve` started. It offers a slot the same methods as a child."""

    def __init__(self, served_model: ServedModel, events: EventSink, on_end: Callable[[], None]) -> None:
        self.keep = served_model.agent.keep
        self.exit: Exit | None = None
        self._served_model = served_model
        self._events = events
        self._on_end = on_end
        self._paused = False
        self._dead = asyncio.Event()
        self._unfinished = Unfinished()

    async def exited(self) -> Exit:
        await self._dead.wait()
        assert self.exit
        return self.exit

    def is_stopped(self) -> bool:
        """A lost host counts as a stopped process, so that its silence is not blamed on the agent."""
        return self._paused or self._served_model.link.is_closed

    async def record_hang(self) -> None:
        await self._served_model.request(Request(do="record_hang"))

    async def end(self) -> None:
        await self._served_model.request(Request(do="stop"))
        self._served_model.process = None
        self._on_end()

    def log(self, event: Event) -> None:
        self._unfinished.track(event)
        self._events.emit(event, "model")

    def update(self, status: Status) -> None:
        if not status.exit:
            self._paused = status.paused
            return
        self.exit = self.exit or status.exit
        self._dead.set()
        for event in self._unfinished.end_all("the process ended"):
            self._events.emit(event, "model")
