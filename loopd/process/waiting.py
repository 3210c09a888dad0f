"""Deadlines that do not run while the daemon itself is stopped, and waiting for the first of several things."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Awaitable
from functools import cache
from typing import NoReturn, TypeVar

T = TypeVar("T")

STEP = 0.2
_LONGEST_STEP = 1.0


class Countdown:
    """Counts only the time in which the daemon ran, so that a pause of the daemon is not mistaken for a hang."""

    def __init__(self, seconds: float) -> None:
        self.restart(seconds)

    def restart(self, seconds: float) -> None:
        self._left = seconds
        self._checked = time.monotonic()

    def is_over(self) -> bool:
        """Must be called every `STEP` seconds."""
        now = time.monotonic()
        self._left -= min(now - self._checked, _LONGEST_STEP)
        self._checked = now
        return self._left <= 0

    async def over(self) -> None:
        while not self.is_over():
            await asyncio.sleep(min(self._left, STEP))


class OwnPauses:
    """Detects that this whole process was paused, as by Slurm. It uses a thread, so a busy event loop is ignored."""

    def __init__(self) -> None:
        self._looked = time.monotonic()
        self._gaps: deque[tuple[float, float]] = deque(maxlen=100)
        threading.Thread(target=self._watch, daemon=True).start()

    def longest_since(self, mono: float) -> float:
        looked, gaps, now = self._looked, list(self._gaps), time.monotonic()
        return max(end - start - STEP for start, end in [*gaps, (looked, now)] if end >= min(mono, now))

    def _watch(self) -> None:
        while True:
            time.sleep(STEP)
            if (now := time.monotonic()) - self._looked > 2 * STEP:
                self._gaps.append((self._looked, now))
            self._looked = now


own_pauses = cache(OwnPauses)


class Wakeup:
    """Wakes every task that is waiting at that moment. Tasks that start to wait later wait for the next `wake`."""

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
        raise TimeoutError(f"timed out after {seconds:g} s")

    return await first(awaited, give_up())


async def forever() -> NoReturn:
    while True:
        await asyncio.Event().wait()
