"""Opens, drains, retires and reopens a run's slots."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from loopd.config import slot_numbers
from loopd.config.settings import Config
from loopd.daemon.recovery.outages import growing_pause
from loopd.daemon.recovery.policy import Policy
from loopd.journal import events as ev
from loopd.process.event_sink import EventSink
from loopd.process.waiting import Wakeup
from loopd.schedule import Queue
from loopd.slot.interface import Interruption, Slot

Deliver = Callable[[ev.Event], None]
FIRST_REST, LONGEST_REST = 60, 1800
"""Seconds after which a retired slot is tried again."""


class Retire(Exception):
    """The slot takes no more tasks, for this reason."""


@dataclass
class SlotTask:
    """The scheduler's side of a slot."""

    events: EventSink
    work: asyncio.Task[None]
    draining: bool = False
    closing: bool = False
    slot: Slot | None = None
    interruption: Interruption | None = None


class SlotPool:
    def __init__(
        self,
        config: Config,
        deliver: Deliver,
        policy: Policy,
        queue: Queue,
        changed: Wakeup,
        serve: Callable[[int, SlotTask], Awaitable[None]],
    ) -> None:
        """`serve` gives a slot its tasks until it is done, or raises `Retire`."""
        self.retired: dict[int, str] = {}
        """The reason for each retired slot, by its number."""
        self._config = config
        self._deliver = deliver
        self._policy = policy
        self._queue = queue
        self._changed = changed
        self._serve = serve
        self._slots: dict[int, SlotTask] = {}
        self._rests: dict[int, asyncio.Task[None]] = {}
        self._retirements: Counter[int] = Counter()
        self._unopened: list[int] = []  # slots that are not open yet, because there are too few tasks

    def __getitem__(self, number: int) -> SlotTask:
        return self._slots[number]

    def working(self) -> list[int]:
        """The slots that take tasks."""
        return sorted(number for number, entry in self._slots.items() if not (entry.draining or entry.closing))

    async def run(self, slots: int, open_tasks: Callable[[], int], is_refused: Callable[[], bool]) -> None:
        """Return when no slot is left, or the run is refused. Cancelling closes the slots."""
        numbers = slot_numbers.in_opening_order(self._config)[:slots]
        self._unopened = [number for number in numbers if number not in self._slots]
        self._open_needed(open_tasks)
        try:
            while self._slots and not is_refused():
                await self._changed.wait()
                for number in [number for number, entry in self._slots.items() if entry.work.done()]:
                    self._slots.pop(number).work.result()
                if self.working() and not is_refused():
                    self._open_needed(open_tasks)
        finally:
            work = [*(entry.work for entry in self._slots.values()), *self._rests.values()]
            for task in work:
                task.cancel()
            await asyncio.gather(*work, return_exceptions=True)

    def resize(self, slots: int) -> None:
        """Open slots, or drain those with the highest numbers, until this many take tasks."""
        self._unopened.clear()
        while self._rests:
            self._rests.popitem()[1].cancel()
        for number in self.working()[slots:]:
            self.drain(number)
        for _, entry in sorted(self._slots.items()):
            if entry.draining and not entry.closing and len(self.working()) < slots:
                entry.draining = False
                entry.events.emit(ev.SlotChanged(state="open"))
        free = (number for number in slot_numbers.in_opening_order(self._config) if number not in self._slots)
        for _, number in zip(range(slots - len(self.working())), free, strict=False):
            self._policy.pardon(number)
            self._open(number)

    def carry_out(self, decision: ev.SlotsDecided) -> None:
        """Log a decision of `auto`, and act on it. No slot opens without a task, and the last slot is never closed."""
        free = [number for number in decision.opened if number not in self._slots and number not in self.retired]
        opened = free[: len(self._queue)]
        shed = [number for number in self.working() if number in decision.shed][: len(self.working()) - 1]
        left_out = len(decision.opened) - len(opened)
        slots = decision.slots - left_out + len(decision.shed) - len(shed)
        text = decision.text + "; fewer slots were opened, as too few tasks or working slots are left" * bool(left_out)
        self._deliver(decision.model_copy(update={"slots": slots, "opened": opened, "shed": shed, "text": text}))
        for number in opened:
            self._open(number)
        for number in shed:
            self.drain(number)

    def drain(self, number: int) -> bool:
        """Let the slot finish its route, and take no other. False if there is no such slot."""
        if entry := self._slots.get(number):
            self._unopened.clear()
            entry.draining = True
            entry.events.emit(ev.SlotChanged(state="draining"))
            self._changed.wake()
        return entry is not None

    def _open_needed(self, open_tasks: Callable[[], int]) -> None:
        """A run opens no more slots than it has tasks. It can gain tasks later, as when results are voided."""
        while self._unopened and len(self.working()) + len(self.retired) < open_tasks():
            self._open(self._unopened.pop(0))

    def _open(self, number: int) -> None:
        self.retired.pop(number, None)
        events = EventSink(self._deliver, number)
        self._slots[number] = entry = SlotTask(events, asyncio.create_task(self._work(number)))
        entry.work.add_done_callback(lambda _: self._changed.wake())
        events.emit(ev.SlotChanged(state="open"))

    async def _work(self, number: int) -> None:
        entry = self._slots[number]
        last_state = ev.SlotChanged(state="closed")
        try:
            await self._serve(number, entry)
        except Retire as reason:
            self.retired[number] = str(reason)
            self._retirements[number] += 1
            last_state = ev.SlotChanged(state="retired", detail=str(reason))
        finally:
            entry.closing = True
            closing = asyncio.create_task(entry.slot.close() if entry.slot else asyncio.sleep(0))
            try:
                await asyncio.shield(closing)
            finally:
                await closing
                entry.events.emit(ev.SlotChanged(state=last_state.state, detail=last_state.detail))
        if number in self.retired and not entry.draining:
            self._rests[number] = asyncio.create_task(self._reopen_later(number))

    async def _reopen_later(self, number: int) -> None:
        """Reopen a retired slot, but only while another works.

        Otherwise two bad slots could keep a run going forever.
        """
        await asyncio.sleep(growing_pause(self._retirements[number], FIRST_REST, LONGEST_REST))
        while not (self._queue and not all(map(self._policy.is_on_probation, self.working()))):
            await self._changed.wait()
        self._open(number)
