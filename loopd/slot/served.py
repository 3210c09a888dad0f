"""What a slot needs of a model server that `loopd serve` started, perhaps on another host."""

from typing import Literal, Protocol

from loopd.journal.facts import Fact
from loopd.process.event_sink import EventSink
from loopd.slot.rendezvous import Rendezvous


class Death(Fact):
    event: Literal["death"] = "death"
    exit_summary: str
    from_outside: bool


class ServedProcess(Protocol):
    keep: list[str]
    death: Death | None

    async def died(self) -> Death: ...

    def is_stopped(self) -> bool: ...

    async def record_hang(self) -> None: ...

    async def end(self) -> None: ...


class ServedModels(Protocol):
    async def start(self, name: str, rendezvous: Rendezvous, events: EventSink) -> ServedProcess:
        """Wait for a free `loopd serve` of this agent, and have it start a model server that dials `rendezvous`."""
