"""Gives sole use of its GPUs to a drive whose latency is measured, so that other slots cannot slow its steps."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from loopd.contract.words import Wait
from loopd.process.event_sink import EventSink


@dataclass(eq=False)
class _Turn:
    devices: set[str]
    alone: bool
    is_over: asyncio.Event = field(default_factory=asyncio.Event)

    def excludes(self, other: "_Turn") -> bool:
        return (self.alone or other.alone) and not self.devices.isdisjoint(other.devices)


class Turns:
    """The turns of one host's slots. They are granted in the order of the requests, so no slot waits for ever."""

    def __init__(self) -> None:
        self._asked: list[_Turn] = []

    @asynccontextmanager
    async def take(self, devices: Collection[str], events: EventSink, *, alone: bool = False) -> AsyncIterator[None]:
        turn = _Turn(set(devices), alone)
        ahead = [other for other in self._asked if other.excludes(turn)]
        self._asked.append(turn)
        try:
            if ahead:
                await events.wait(Wait.GPU, "machine", None, _until_over(ahead))
            yield
        finally:
            self._asked.remove(turn)
            turn.is_over.set()


async def _until_over(turns: list[_Turn]) -> None:
    for turn in turns:
        await turn.is_over.wait()
