"""Deadlines that do not run while the daemon itself is stopped, and waiting for the first of several things."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

STEP = 0.2
_LONGEST_STEP = 1.0


class Countdown:
    """Counts only the time in which the daemon ran, so that its own pause is not taken for a child's hang."""

    def __init__(self, seconds: float) -> None:
        self.restart(seconds)

    def restart(self, seconds: float) -> None:
        self._left = seconds
        self._checked = time.monotonic()

    def is_over(self) -> bool:
        """Must be asked every `STEP`."""
        now = time.monotonic()
        self._left -= min(now - self._checked, _LONGEST_STEP)
        self._checked = now
        return self._left <= 0

    async def over(self) -> None:
        while not self.is_over():
            await asyncio.sleep(min(self._left, STEP))


class Wakeup:
    """Wakes all who are waiting at that moment. Those who come later wait for the next time."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def wake(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    def wait(self) -> Awaitable[object]:
        return self._event.wait()


async def first(*contenders: Awaitable[T]) -> T:
    """The result of whichever ends first, the earlier one on a tie. The others are cancelled."""
    tasks = [asyncio.ensure_future(contender) for contender in contenders]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def within(seconds: float, awaited: Awaitable[T]) -> T:
    """Raises TimeoutError when the time is up."""

    async def give_up() -> T:
        await Countdown(seconds).over()
        raise TimeoutError(f"gave up after {seconds:g} s")

    return await first(awaited, give_up())
