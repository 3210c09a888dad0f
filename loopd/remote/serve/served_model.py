"""The daemon's end of a `loopd serve`. The daemon cannot signal that host's processes, so it sends requests."""

import asyncio
import contextlib
from collections.abc import Awaitable

from loopd.judge.evidence import Exit
from loopd.process.event_sink import EventSink
from loopd.process.waiting import T, within
from loopd.remote.events import Offset, Unfinished
from loopd.remote.link import Answer, Broken, Happened, Link
from loopd.remote.serve.messages import Introduction, Request, Status
from loopd.remote.token import new_token
from loopd.slot.model.rendezvous import Rendezvous

# How long an answer may take, on top of `timeouts.kill`.
ANSWER_SECONDS = 10


class ServedModel:
    """A connected `loopd serve`. From `start` to `end` it belongs to one slot, and has the methods of a `Child`."""

    def __init__(
        self, agent: Introduction, link: Link[Answer], grace: float, idle: asyncio.Queue["ServedModel"]
    ) -> None:
        self.agent, self.keep, self.link = agent, agent.keep, link
        self.exit: Exit | None = None
        self.lost = ""
        """Why the link was dropped, once it has been."""
        self.ticket = ""
        self.rendezvous: Rendezvous | None = None
        """Where connections that present the ticket are sent."""
        self._deadline = grace + ANSWER_SECONDS
        self._idle = idle
        self._events: EventSink | None = None
        self._offset = Offset()
        self._unfinished = Unfinished()
        self._paused = False
        self._dead = asyncio.Event()

    async def listen(self) -> None:
        """Returns when the link is lost."""
        try:
            while True:
                match await self.link.receive():
                    case Happened(event=event) if self._events:
                        self._unfinished.track(event)
                        self._events.emit(self._offset.correct(event), "model")
                    case Status(exit=Exit() as death):
                        self._record_exit(death)
                    case Status(paused=paused):
                        self._paused = paused
        except Broken as error:
            self.drop(str(error))

    async def start(self, rendezvous: Rendezvous, events: EventSink) -> None:
        """Raises Broken if the link is lost. Clocks drift, so the offset is measured each time."""
        self._offset = offset = await self._answered(self.link.measure_clock())
        text = f"the model server is a `loopd serve` on {self.agent.host}, whose clock is {offset}"
        events.note("clock", text, offset=offset.seconds, error=offset.error)
        while self.agent.waited:
            EventSink(events.deliver, events.slot).emit(offset.correct(self.agent.waited.pop(0)), "model")
        self.ticket, self.rendezvous, self._events = new_token(), rendezvous, events
        self.exit, self._paused, self._dead = None, False, asyncio.Event()
        await self._answered(self.link.call(Request(do="start", ticket=self.ticket)))

    async def exited(self) -> Exit:
        await self._dead.wait()
        assert self.exit
        return self.exit

    def is_stopped(self) -> bool:
        """A lost host counts as a stopped process, so that its silence is not blamed on the agent."""
        return self._paused or self.link.is_closed

    async def record_hang(self) -> None:
        with contextlib.suppress(Broken):  # The listener logs the loss.
            await self._answered(self.link.call(Request(do="record_hang")))

    async def end(self) -> None:
        with contextlib.suppress(Broken):  # The listener logs the loss.
            await self._answered(self.link.call(Request(do="stop")))
            self.rendezvous = None
            self._idle.put_nowait(self)

    def drop(self, why: str) -> None:
        self.lost = self.lost or why
        self.link.close()
        self._record_exit(Exit(status=None, last_words=f"its `loopd serve` was lost: {why}"))

    def _record_exit(self, death: Exit) -> None:
        self.exit = self.exit or death
        self._dead.set()
        if self._events:
            for event in self._unfinished.end_all("the process ended"):
                self._events.emit(event, "model")

    async def _answered(self, call: Awaitable[T]) -> T:
        """Await a call, and drop the host if it does not answer.

        Every timeout of a tick sends a request, so a silent host is always detected.
        """
        try:
            return await within(self._deadline, call)
        except TimeoutError as error:
            self.drop(f"it did not answer within {self._deadline:g} s")
            raise Broken(self.lost) from error
