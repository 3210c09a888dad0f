"""Makes waiting visible: each wait is logged, and each outage gives one alert and one notification."""

import asyncio
from collections.abc import Awaitable, Callable

from loopd.contract.words import Wait
from loopd.daemon.recovery.give_up import after_waiting
from loopd.journal.events import WaitBegan, WaitEnded
from loopd.journal.facts import OutageChanged
from loopd.process.event_sink import EventSink, wait_id
from loopd.text import duration

POLL = 0.5


class Patience:
    def __init__(self, seconds: float, events: EventSink, notify: Callable[[str], None]) -> None:
        self.seconds = seconds
        self._events = events
        self._notify = notify
        self._announced: set[str] = set()

    def announce(self, subject: str, problem: str) -> None:
        """Does nothing if this subject's outage is already known."""
        if subject not in self._announced:
            self._announced.add(subject)
            text = f"{problem.rstrip('.')}. loopd waits for up to {duration(self.seconds)} (recovery.patience)"
            self._events.state(OutageChanged(subject), text, "warning")
            self._notify(text)

    def close(self, subject: str) -> None:
        if subject in self._announced:
            self._announced.remove(subject)
            self._events.state(OutageChanged(subject, over=True), f"no longer waiting for {subject}")

    async def until_solved(
        self, events: EventSink, what: Wait, problem: Callable[[], Awaitable[str | None]], poll: float = POLL
    ) -> str | None:
        """Wait until `problem` returns None. If that takes longer than `recovery.patience`, return why it timed out."""
        if not (found := await problem()) or not self.seconds:
            return found

        async def solved() -> None:
            nonlocal found
            while found:
                await asyncio.sleep(poll)
                found = await problem()

        subject = what if events.slot is None else f"{what} on slot {events.slot}"
        self.announce(subject, found)
        try:
            await events.wait(what, "machine", self.seconds, solved())
        except TimeoutError:
            return after_waiting(found, self.seconds)
        finally:
            self.close(subject)
        return None


async def pause(events: EventSink, patience_left: float, until: Awaitable[object]) -> None:
    """Log a pause between two tries. Its budget is the time left for the whole outage, which matters to the user."""
    wait = wait_id()
    events.emit(WaitBegan(wait=wait, what=Wait.OUTAGE, on="machine", budget=patience_left))
    try:
        await until
    finally:
        events.emit(WaitEnded(wait=wait, how="done"))
