"""Watching a route child from outside: what it waits for now, and whether it has overstayed."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from loopd.config.timeouts import Timeouts
from loopd.contract.lines import Alive, Answered, Asking, Tick
from loopd.contract.words import Wait
from loopd.journal.events import WaitBegan, WaitEnded
from loopd.journal.values import Role
from loopd.process.children import Report
from loopd.process.event_sink import EventSink, wait_id
from loopd.process.waiting import STEP, Countdown

SLOW_SECONDS = 30
# The child keeps each deadline itself. The daemon's is this much later, so that the child can write its result.
MARGIN = 1.0
# The daemon hears of a wait a moment after it began.
_DUE = 0.95


class Progress:
    """The waits of a tick are too many to log, so only one that is slow or given up is logged, back-dated."""

    def __init__(self, timeouts: Timeouts, events: EventSink) -> None:
        self.driving = False
        self._timeouts = timeouts
        self._events = events
        self._declared: list[WaitBegan] = []
        self._logged: str | None = None
        self._failed_in: str | None = None
        self._countdown = Countdown(0)
        self._expect(Wait.START_UP, "child", timeouts.launch)

    @property
    def phase(self) -> str:
        return "driving" if self.driving else self._failed_in or self.what

    def hear(self, report: Report) -> None:
        match report:
            case WaitBegan():
                self.close()
                self._declared.append(report)
                self._expect_declared()
            case WaitEnded(how="done"):
                self._declared = [wait for wait in self._declared if wait.wait != report.wait]
                self._expect_declared()
            case WaitEnded():
                self._failed_in = self._failed_in or self.what
                self._countdown.restart(self._timeouts.simulator + MARGIN)
            case Asking():
                self.driving = True
                self._expect(Wait.TICK, "model", self._timeouts.tick)
            case Tick() | Alive() | Answered():
                self.driving |= isinstance(report, Tick)
                self._expect(Wait.SIMULATOR, "simulator", self._timeouts.simulator)

    async def overstay(self, while_silent: Callable[[], None]) -> str:
        """Waits until the child has overstayed, and says in what."""
        while not self._countdown.is_over():
            silence = time.monotonic() - self._since
            if silence > SLOW_SECONDS:
                self._log_wait()
            if silence > STEP:
                while_silent()
            await asyncio.sleep(STEP)
        self._end_wait("gave_up")
        return f"{self.what} took more than {self._budget:g} s"

    def close(self) -> None:
        """The child has left the tick loop. If that was at its own deadline, it gave up."""
        self._end_wait("gave_up" if time.monotonic() - self._since > _DUE * self._budget else "failed")

    def _end_wait(self, how: Literal["done", "gave_up", "failed"]) -> None:
        if how == "gave_up":
            self._log_wait()
        if self._logged:
            self._events.emit(WaitEnded(wait=self._logged, how=how, detail="slow" if how == "done" else ""))
        self._logged, self._unlogged = None, False

    def _expect_declared(self) -> None:
        if timed := [wait for wait in self._declared if wait.budget]:
            self._expect(timed[-1].what, timed[-1].on, timed[-1].budget or 0)
            self._unlogged = False
        else:
            self._expect(Wait.SIMULATOR, "simulator", self._timeouts.simulator)

    def _expect(self, what: str, on: Role, budget: float) -> None:
        self._end_wait("done")
        self.what, self.on, self._budget = what, on, budget
        self._since, self._unlogged = time.monotonic(), True
        self._countdown.restart(budget + MARGIN)

    def _log_wait(self) -> None:
        if self._unlogged:
            self._logged, self._unlogged = wait_id(), False
            utc = time.time() - (time.monotonic() - self._since)
            self._events.emit(
                WaitBegan(utc=utc, mono=self._since, wait=self._logged, what=self.what, on=self.on, budget=self._budget)
            )
