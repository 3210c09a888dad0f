"""What a slot needs of a model server that `loopd serve` started, perhaps on another host."""

from typing import Protocol

from loopd.judge.evidence import Exit
from loopd.process.event_sink import EventSink
from loopd.slot.rendezvous import Rendezvous


class ServedProcess(Protocol):
    keep: list[str]
    exit: Exit | None

    async def exited(self) -> Exit: ...

    def is_stopped(self) -> bool: ...

    async def record_hang(self) -> None: ...

    async def end(self) -> None: ...


class ServedModels(Protocol):
    async def start(self, name: str, rendezvous: Rendezvous, events: EventSink) -> ServedProcess:
        """Wait for a free `loopd serve` of this agent, and have it start a model server that dials `rendezvous`."""
