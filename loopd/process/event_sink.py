"""How a part of the daemon puts events in the log."""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from loopd.contract.words import Wait
from loopd.journal.events import Event, Level, Note, WaitBegan, WaitEnded
from loopd.journal.facts import Fact, note_of
from loopd.journal.values import Role
from loopd.process.waiting import within

T = TypeVar("T")


def wait_id() -> str:
    return uuid.uuid4().hex[:12]


@dataclass
class EventSink:
    """Labels each event with its slot, and with the attempt that the slot is making."""

    deliver: Callable[[Event], None]
    slot: int | None = None
    attempt: int | None = None

    def emit(self, event: Event, source: Role | None = None) -> None:
        labels = {"slot": self.slot, "attempt": self.attempt, "source": source or event.source}
        self.deliver(event.model_copy(update=labels))

    def note(self, topic: str, text: str, level: Level = "info", **data: Any) -> None:
        self.emit(Note(topic=topic, text=text, level=level, data=data))

    def state(self, fact: Fact, text: str, level: Level = "info") -> None:
        self.emit(note_of(fact, text, level))

    async def wait(self, what: Wait, on: Role, budget: float | None, awaited: Awaitable[T]) -> T:
        """Log a wait, and enforce its deadline. Raises TimeoutError if it times out."""
        wait = wait_id()
        self.emit(WaitBegan(wait=wait, what=what, on=on, budget=budget))
        try:
            result = await (within(budget, awaited) if budget else awaited)
        except TimeoutError:
            self.emit(WaitEnded(wait=wait, how="gave_up"))
            raise
        except BaseException as error:
            self.emit(WaitEnded(wait=wait, how="failed", detail=str(error) or "interrupted", cut_off=not str(error)))
            raise
        self.emit(WaitEnded(wait=wait, how="done"))
        return result
