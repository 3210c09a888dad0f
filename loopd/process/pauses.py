"""Noticing that this process was paused, as all of a job's are when Slurm suspends it."""

import asyncio
import math
import time
from typing import NoReturn

from loopd.process.waiting import STEP


class OwnPauses:
    def __init__(self, shortest: float) -> None:
        """A gap of fewer seconds than `shortest` is taken for a busy machine."""
        self._shortest = shortest
        self._looked = time.monotonic()
        self._resumed = -math.inf

    async def watch(self) -> NoReturn:
        self._looked = time.monotonic()
        try:
            while True:
                await asyncio.sleep(STEP)
                self._look()
        finally:
            self._look()

    def any_since(self, mono: float) -> bool:
        return self._resumed > mono

    def _look(self) -> None:
        before, self._looked = self._looked, time.monotonic()
        if self._looked - before > STEP + self._shortest:
            self._resumed = self._looked
