"""Another host's clock, measured against ours, so that its events line up in the log."""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from loopd.journal.events import Event

ROUND_TRIPS = 8


class Offset(NamedTuple):
    seconds: float = 0.0
    """How far the other clock is ahead."""
    error: float = 0.0
    """The most that this can be off by: half a round trip."""

    def correct(self, event: Event) -> Event:
        """The other host's event, on our clock."""
        return event.model_copy(update={"utc": event.utc - self.seconds})

    def __str__(self) -> str:
        return f"{abs(self.seconds):.3f} s {'ahead' if self.seconds >= 0 else 'behind'} (± {self.error:.3f} s)"


async def measure(ask_the_time: Callable[[], Awaitable[float]]) -> Offset:
    """`ask_the_time` returns the other host's `time.time()`. The quickest round trip says the most."""
    samples = []
    for _ in range(ROUND_TRIPS):
        asked, began = time.time(), time.monotonic()
        theirs = await ask_the_time()
        half = (time.monotonic() - began) / 2
        samples.append(Offset(theirs - (asked + half), half))
    return min(samples, key=lambda sample: sample.error)
