"""One queue of tasks, and the slots that take from it."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from loopd.config.settings import Config
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Outcome, StampKind
from loopd.daemon import halts, reach
from loopd.daemon.changes import way_out
from loopd.daemon.leaks import Leaks
from loopd.daemon.recovery import Failures
from loopd.daemon.timing_history import TimingHistory
from loopd.errors import Fault, Refusal
from loopd.journal import events as ev
from loopd.journal.facts import Task
from loopd.journal.state import Attempt, RunState
from loopd.judge import skips
from loopd.judge.changes import changes, with_changes
from loopd.judge.machine_errors import MACHINE_ERRORS
from loopd.judge.repeats import counted_after_all
from loopd.judge.reruns import rerun_text
from loopd.process.event_sink import EventSink
from loopd.process.waiting import first
from loopd.sampling.race import decisions
from loopd.sampling.sequence import turns
from loopd.schedule import Queue, measured_durations, wall_seconds
from loopd.slot.attempt import Order
from loopd.slot.local import Slot

Deliver = Callable[[ev.Event], None]
ATTEMPTS = "attempts"


class Retire(Exception):
    """The slot takes no more tasks, for this reason."""


@dataclass
class SlotTask:
    """The scheduler's side of a slot."""

    events: EventSink
    work: asyncio.Task[None]
    draining: bool = False
    closing: bool = False


class Scheduler:
    def __init__(
        self, config: Config, state: RunState, run_folder: Path, deliver: Deliver, open_slot: Callable[[int], Slot]
    ) -> None:
        """`deliver` must apply each event to `state` before it returns."""
        self.halted: list[str] = []
        """Why all of an agent's tasks, or all of the run's, were given up."""
        self.refusal: Refusal | None = None
        self._config = config
        self._state = state
        self._deliver = deliver
        self._open_slot = open_slot
        self._queue = Queue(measured_durations(state))
        self._failures = Failures(config.recovery)
        self._leaks = Leaks(state)
        self._slots: dict[int, SlotTask] = {}
        self._retired: dict[int, str] = {}
        self._unopened = 0  # slots that have had no task to open for
        self._halted_agents: dict[str, str] = {}
        self._changed = asyncio.Event()
        self._timings = TimingHistory(config, state)
        # A log that was cut short knows fewer attempts than there are folders, and no folder is ever reused.
        stored = (int(match[0]) for path in (run_folder / ATTEMPTS).glob("*") if (match := re.match(r"\d+", path.name)))
        self._first_id = max(0, *state.attempts, *stored, 0) + 1
        self._ids = count(self._first_id)

    async def run(self, slots: int) -> None:
        """Return when no slot is left. Cancelling interrupts the attempts, and closes the slots."""
        self._void_leaks(*self._state.attempts.values())
        self._count_repeats()
        self._unopened = slots
        self.replan()
        try:
            while self._slots and not self.refusal:
                await self._change()
                for number in [number for number, entry in self._slots.items() if entry.work.done()]:
                    self._slots.pop(number).work.result()
        finally:
            for entry in self._slots.values():
                entry.work.cancel()
            await asyncio.gather(*(entry.work for entry in self._slots.values()), return_exceptions=True)
        self.halted += [why + halts.results_left_behind(self._state, name) for name, why in self._halted_agents.items()]
        if not self.halted and not self._queue and (reason := halts.no_scenario_built(self._state)):
            self.halted.append(reason)
        if self._queue and self._retired and not self.refusal:
            self.halted.append(
                f"no slot is left. The last was retired because {next(reversed(self._retired.values()))}"
            )

    def resize(self, slots: int) -> None:
        """Open slots, or drain the highest, until this many take tasks."""
        self._unopened = 0
        for number in self._working()[slots:]:
            self.drain(number)
        for _, entry in sorted(self._slots.items()):
            if entry.draining and not entry.closing and len(self._working()) < slots:
                entry.draining = False
                entry.events.emit(ev.SlotChanged(state="open"))
        free = (number for number in range(self._config.simulator.most_slots) if number not in self._slots)
        for _, number in zip(range(slots - len(self._working())), free, strict=False):
            self._retired.pop(number, None)
            events = EventSink(self._deliver, number)
            self._slots[number] = entry = SlotTask(events, asyncio.create_task(self._work(number)))
            entry.work.add_done_callback(lambda _: self._announce())
            events.emit(ev.SlotChanged(state="open"))

    def drain(self, number: int) -> bool:
        """Let the slot finish its route, and take no other. False if there is no such slot."""
        if entry := self._slots.get(number):
            entry.draining = True
            entry.events.emit(ev.SlotChanged(state="draining"))
            self._announce()
        return entry is not None

    def reconsider(self, task: Task) -> None:
        """Queue the task, or take it out, now that an attempt of it was voided or accepted."""
        self._queue.remove(task)
        if self._is_due(task):
            self._queue.put(task)
        self._announce()

    def take_up_again(self, agent: str) -> None:
        """Queue the agent's tasks, now that the change that halted it was accepted."""
        self._halted_agents.pop(agent, None)
        self.follow_race()

    def replan(self) -> None:
        """Take in the run's plan, which may have grown."""
        self._queue.reorder(turns(self._state))
        self.follow_race()
        if more := min(self._unopened, len(self._queue.tasks())):
            unopened = self._unopened - more
            self.resize(len(self._working()) + more)
            self._unopened = unopened

    def follow_race(self) -> None:
        """Log the decisions that are due, and keep the queue to the tasks of the agents that go on."""
        for stop in decisions(self._state):
            self._deliver(stop)
        queued, wanted = set(self._queue.tasks()), self._state.due()
        for task in queued.difference(wanted):
            self._queue.remove(task)
        for task in wanted:
            if task not in queued and task not in self._state.set_aside and self._is_due(task):
                self._queue.put(task, self._failures.failures(task))
        self._announce()

    @property
    def takes_tasks(self) -> bool:
        return bool(self._working())

    def _working(self) -> list[int]:
        return sorted(number for number, entry in self._slots.items() if not (entry.draining or entry.closing))

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _change(self) -> None:
        await self._changed.wait()

    async def _work(self, number: int) -> None:
        entry, slot = self._slots[number], self._open_slot(number)
        last_state = ev.SlotChanged(state="closed")
        try:
            await self._take_tasks(number, entry, slot)
        except Retire as reason:
            self._retired[number] = str(reason)
            last_state = ev.SlotChanged(state="retired", detail=str(reason))
        finally:
            entry.closing = True
            closing = asyncio.create_task(slot.close())
            try:
                await asyncio.shield(closing)
            finally:
                await closing
                entry.events.emit(ev.SlotChanged(state=last_state.state, detail=last_state.detail))

    async def _take_tasks(self, number: int, entry: SlotTask, slot: Slot) -> None:
        last: Task | None = None
        while not entry.draining:
            if not self._queue:
                if not self._state.running():
                    return
                await self._change()  # An attempt on another slot may yet fail, and its task come back.
            elif await first(self._prepare(number, entry, slot), self._until_unneeded(entry)) and self._has_work(entry):
                towns = {self._state.routes[route].town for route in self._failures.failing_routes(number)}
                task = self._queue.take(last, towns, self._failures.failing_agents(number))
                if slot.make_room(self._timings.most_seconds(task.agent, self._queue.durations.expected(task))):
                    await self._attempt(number, slot, last := task)
                else:
                    self._queue.put(task, self._failures.failures(task))

    def _has_work(self, entry: SlotTask) -> bool:
        return bool(self._queue) and not entry.draining

    async def _until_unneeded(self, entry: SlotTask) -> bool:
        """A slot can take hours to get ready, as in Slurm's queue, and the run must not wait for that."""
        while not entry.draining and (self._queue or self._state.running()):
            await self._change()
        return False

    async def _prepare(self, number: int, entry: SlotTask, slot: Slot) -> bool:
        try:
            await slot.prepare()
        except Refusal as refusal:
            if self._first_id not in self._state.attempts:
                self.refusal = refusal
            raise Retire(str(refusal)) from refusal
        except Fault as fault:
            entry.events.note(fault.cause, str(fault), "warning")
            if self._failures.launch_failed(number):
                raise Retire(str(fault)) from fault
            return False
        return True

    async def _attempt(self, number: int, slot: Slot, task: Task) -> None:
        order = self._order(task)
        events = EventSink(self._deliver, number, order.attempt)
        events.emit(ev.AttemptStarted(task=task, number=len(self._state.tasks[task]) + 1, folder=order.folder))
        attempt, cut_off = self._state.attempts[order.attempt], Failure(Cause.DAEMON_STOPPED)
        if rerun := rerun_text(self._state, attempt):
            events.note(StampKind.RERUN, rerun, "stamp")
        try:
            events.emit(self._checked_for_changes(attempt, await slot.attempt(order)))
        except Fault as fault:
            cut_off = fault.failure
        finally:
            if attempt.ended is None:
                events.emit(ev.AttemptEnded.of(cut_off.cause, detail=cut_off.detail, driver=attempt.driver))
        try:
            self._settle(number, attempt)
        finally:  # Also if that retires the slot.
            if self._state.race:
                self.follow_race()
        self._announce()

    def _checked_for_changes(self, attempt: Attempt, ended: ev.AttemptEnded) -> ev.AttemptEnded:
        """Against the baseline as it is now. Another slot may have set it since this attempt began."""
        route, baseline = self._state.routes[attempt.task.route], self._state.baselines[attempt.task.agent]
        return with_changes(ended, changes(baseline, attempt.loaded, route.id, route.town))

    def _order(self, task: Task) -> Order:
        number = next(self._ids)
        label = re.sub(r"[^\w.-]+", "_", f"{task.agent:.40}-route{task.route:.40}-seed{task.seed}", flags=re.ASCII)
        expected = self._timings.wall_game(task.agent)
        folder, cold = f"{ATTEMPTS}/{number:04}-{label}", task.agent in self._leaks
        last = not self._queue
        new_model = any(one.ended and one.ended.cause in MACHINE_ERRORS for one in self._state.tasks[task])
        moved = reach.has_reached(self._state, task.agent) and not self._config.agents[task.agent].by_hand
        return Order(
            attempt=number,
            task=task,
            folder=folder,
            wall_game=expected,
            cold=cold,
            new_model=new_model,
            in_process=moved,
            baseline=self._state.baselines[task.agent],
            last=last,
        )

    def _void_leaks(self, *attempts: Attempt) -> None:
        for event in self._leaks.enter(*attempts):
            self._deliver(event)
            self.reconsider(self._state.attempts[event.attempt or 0].task)

    def _count_repeats(self) -> None:
        for event in counted_after_all(self._state):
            self._deliver(event)
            attempt = self._state.attempts[event.attempt or 0]
            self._void_leaks(attempt)
            self.reconsider(attempt.task)

    def _is_the_routes_own(self, attempt: Attempt) -> bool:
        if skips.is_void_for_a_skip(attempt):
            return skips.any_was_built(self._state) or skips.is_explained(self._state, attempt)
        return self._state.counted(attempt.task) is not None

    def _settle(self, number: int, attempt: Attempt) -> None:
        task, ended = attempt.task, attempt.ended
        assert ended
        self._void_leaks(attempt)
        self._count_repeats()
        self._failures.enter(task, number, ended, routes_own=self._is_the_routes_own(attempt))
        self._timings.learn(attempt)
        if self._state.counted(task):
            self._queue.measure(task, wall_seconds(attempt))
        elif reason := self._failures.reason_to_set_aside(task):
            self._deliver(ev.TaskSetAside(task=task, reason=reason))
        else:
            self._queue.put(task, self._failures.failures(task))

        if task.route in self._failures.failing_routes(number):
            self._put_off_other_seeds(task)
        at_work = [other.started.slot or 0 for other in self._state.running() if other.task.agent == task.agent]
        if ended.changed:
            advice = way_out(self._state.header.name)
            self._give_up(task.agent, f"{task.agent} is not what it was: {ended.detail}. {advice}")
        elif reason := reach.reason_to_halt(task.agent, self._config.agents[task.agent], ended):
            self._give_up(task.agent, reason)
        elif task.agent in self._halted_agents or self._failures.always_fails(
            task.agent, at_work, len(self._working())
        ):
            self._give_up(task.agent, f"every attempt of {task.agent} fails alike, with {ended}")
        elif ended.outcome is Outcome.AGENT_FAULT and (
            crash := halts.repeated_crash(self._state, task.agent, self._config.recovery.halt_after)
        ):
            self._give_up(task.agent, crash)
        elif self._failures.is_broken(number):
            raise Retire(f"route after route failed on it, the last with {ended}")

    def _put_off_other_seeds(self, task: Task) -> None:
        """Try other routes first: if they fail too, the slot is to blame, and not this route."""
        for other in (task._replace(seed=seed) for seed in self._state.header.seeds):
            if self._is_due(other) and other not in self._state.set_aside:
                self._queue.put(other, max(self._failures.failures(other), 1))

    def _is_due(self, task: Task) -> bool:
        return self._state.counted(task) is None and all(attempt.ended for attempt in self._state.tasks[task])

    def _give_up(self, agent: str, reason: str) -> None:
        reason = self._halted_agents.setdefault(agent, reason)
        self._failures.clear_slots_of(agent)
        for task in self._queue.tasks():
            if task.agent == agent:
                self._queue.remove(task)
                self._deliver(ev.TaskSetAside(task=task, reason=reason))
