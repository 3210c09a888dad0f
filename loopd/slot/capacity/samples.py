"""A host and its slots at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from loopd.journal.values import HostReading

WARM_UP_TICKS = 10
"""A route's first ticks are slow, and its model has not yet taken all of its memory."""


@dataclass(frozen=True)
class DriveSample:
    attempt: int
    agent: str
    route: str
    town: str
    ticks: int
    seconds: float
    """The time from the drive's first tick to its latest tick."""


@dataclass(frozen=True)
class SlotSample:
    held: Mapping[str, int] = field(default_factory=dict)
    """Bytes, by the name of the memory."""
    cores: float = 0
    drive: DriveSample | None = None
    """None between routes."""


@dataclass(frozen=True)
class Sample:
    time: float
    host: HostReading
    slots: Mapping[int, SlotSample]

    @property
    def drives(self) -> dict[int, DriveSample]:
        """By slot, the routes that are past their first ticks."""
        return {n: slot.drive for n, slot in self.slots.items() if slot.drive and slot.drive.ticks >= WARM_UP_TICKS}

    def held(self, memory: str) -> int:
        return sum(slot.held.get(memory, 0) for slot in self.slots.values())
