"""Watches a route process from outside: what it is waiting for, and whether that wait has timed out."""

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
# The route process enforces its own timeouts. The daemon waits this many seconds longer, so that the route process can
# write its result.
MARGIN = 1.0
# A wait counts as timed out after this share of its timeout, because the daemon learns of it a little late.
_DUE = 0.95


class Progress:
    """Tracks the current wait of a route process.

    The waits in each tick are too many to log, so one is logged only if it is slow or times out. It is then logged with
    the time at which it began.
    """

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
        """Wait until the current wait of the route process times out, and return a text that names that wait."""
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
        """Call this when the route process leaves the tick loop.

        If its timeout has passed, the wait is logged as timed out.
        """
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
