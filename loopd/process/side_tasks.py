"""Background work that must never end or delay a run."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import NoReturn, TypeVar

from loopd.process.event_sink import EventSink
from loopd.process.waiting import within

T = TypeVar("T")

DEADLINE = 10


def in_thread(function: Callable[[], T]) -> Future[T]:
    """Run a function in a thread that may hang forever. Unlike with a pool, nothing waits for it, even at exit."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return result


class SideTask:
    """Each try has a deadline, and returns None if it fails. Only the first failure and the recovery are logged."""

    def __init__(self, what: str, events: EventSink, deadline: float | None = None) -> None:
        self._what, self._events, self._deadline = what, events, deadline or DEADLINE
        self._is_failing = False
        self._is_done: Callable[[], bool] = lambda: True

    async def run(self, work: Awaitable[T]) -> T | None:
        try:
            result = await within(self._deadline, work)
        except Exception as error:
            if not self._is_failing:
                why = f"{type(error).__name__}: {error}"
                self._events.note("side_task", f"{self._what} failed, and the run goes on: {why}", "warning")
            self._is_failing = True
            return None
        if self._is_failing:
            self._events.note("side_task", f"{self._what} works again")
        self._is_failing = False
        return result

    async def call(self, function: Callable[[], T]) -> T | None:
        """Run a blocking function. Returns None at once while an earlier call still hangs."""
        if self._is_failing and not self._is_done():
            return None
        self._is_done = (result := in_thread(function)).done
        return await self.run(asyncio.wrap_future(result))

    async def repeat(self, step: Callable[[], Awaitable[object]], every: float) -> NoReturn:
        while True:
            await self.run(step())
            await asyncio.sleep(every)
