"""One queue of tasks: which of them a slot takes next, and what follows from each attempt."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NoReturn

from loopd.config.settings import Config
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Outcome, StampKind, Wait
from loopd.daemon.attempt_requests import Orders, TimingHistory
from loopd.daemon.recovery.failure_source import Dependency
from loopd.daemon.recovery.give_up import Halts, no_scenario_built
from loopd.daemon.recovery.outage_alerts import Patience, pause
from loopd.daemon.recovery.policy import Failures, Verdict
from loopd.daemon.recovery.repeats import counted_after_all, same_place_text
from loopd.daemon.recovery.void_warm_results import warm_results_to_void
from loopd.daemon.slot_pool import Deliver, Retire, SlotPool, SlotTask
from loopd.errors import Fault, Refusal
from loopd.journal import events as ev
from loopd.journal.state import Attempt, RunState
from loopd.journal.task_status import Waiting
from loopd.journal.values import Task
from loopd.judge.changes import changes, with_changes
from loopd.judge.machine_errors import failure_of
from loopd.process.event_sink import EventSink
from loopd.process.waiting import Wakeup, first
from loopd.results.reruns import rerun_text
from loopd.sampling.race import decisions
from loopd.sampling.sequence import turns
from loopd.schedule import Queue, measured_durations, wall_seconds
from loopd.slot.slot import Slot


class Scheduler:
    def __init__(
        self,
        config: Config,
        state: RunState,
        run_folder: Path,
        deliver: Deliver,
        open_slot: Callable[[int], Slot],
        patience: Patience,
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
        self._failures = Failures(config.recovery, state)
        self._patience = patience
        self._awaited: set[Dependency] = set()
        self._is_held = False
        self._stopped_agents: set[str] = set()  # as the queue has them
        self._halts = Halts(config, state, patience)
        self._changed = Wakeup()
        self.slots = SlotPool(config, deliver, self._failures, self._queue, self._changed, self._serve_slot)
        self._timings = TimingHistory(config, state)
        self._orders = Orders(config, state, run_folder, self._timings)

    async def run(self, slots: int) -> None:
        """Return when no slot is left. Cancelling interrupts the attempts, and closes the slots."""
        self._void_leaks()
        self._count_repeats()
        self.replan()
        await self.slots.run(slots, lambda: len(self._open_tasks()), lambda: self.refusal is not None)
        self.halted = self._halts.reasons()
        if not self.halted and not self._queue and (reason := no_scenario_built(self._state)):
            self.halted.append(reason)
        if self._queue and self.slots.retired and not self.refusal:
            self.halted.append(
                f"no slot is left. The last was retired because {next(reversed(self.slots.retired.values()))}"
            )

    def hold(self, is_held: bool) -> None:
        """While the run is held, no attempt begins, and no failure counts."""
        if is_held != self._is_held:
            self._is_held = is_held
            self._changed.wake()

    def interrupt(self, why: Failure, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            interruption = self.slots[attempt.started.slot or 0].interruption
            if interruption and not interruption.done():
                interruption.set_result(why)

    def follow_skips(self, tasks: list[Task]) -> None:
        """These tasks were skipped, or taken up again."""
        for task in tasks:
            self._failures.forget(task)
        for attempt in self._state.running():
            if attempt.task in self._state.skipped():
                self.interrupt(Failure(Cause.TASK_SKIPPED, self._state.skipped()[attempt.task]), [attempt])
        self.follow_race()

    def hear_of_drive(self, event: ev.DriveBegan) -> None:
        if attempt := self._state.attempts.get(event.attempt or 0):
            self._failures.enter_progress(attempt)
            self._show_outages()

    def reconsider(self, task: Task) -> None:
        """Queue the task, or take it out, now that an attempt of it was voided or accepted."""
        self._queue.remove(task)
        if self._is_due(task):
            self._queue.put(task)
        self._changed.wake()

    def take_up_again(self, agent: str) -> None:
        """Queue the agent's tasks, now that the change that halted it was accepted."""
        self._halts.lift(agent)
        self.follow_race()

    def replan(self) -> None:
        """Take in the run's plan, which may have grown."""
        self._queue.reorder(turns(self._state))
        self.follow_race()

    def follow_race(self) -> None:
        """Log the decisions that are due, and keep the queue to the tasks of the agents that go on."""
        self._decide()
        self._refill()

    def _decide(self) -> bool:
        """Whether the race has stopped an agent, or let one go on, since the queue was last filled."""
        for stop in (stops := decisions(self._state)):
            self._deliver(stop)
        return bool(stops) or self._state.agents_stopped.keys() != self._stopped_agents

    def _refill(self) -> None:
        """This goes through every task of the run, so it is not for the end of each attempt."""
        self._stopped_agents = set(self._state.agents_stopped)
        queued, wanted = set(self._queue.tasks()), self._state.due()
        for task in queued.difference(wanted):
            self._queue.remove(task)
        for task in wanted:
            if task not in queued and task not in self._state.set_aside and self._is_due(task):
                self._queue.put(task, self._failures.failures(task))
        self._changed.wake()

    async def _serve_slot(self, number: int, entry: SlotTask) -> None:
        try:
            await self._take_tasks(number, entry)
        finally:
            self._failures.outages.end(number, *self._failures.outages.on(number))
            self._show_outages()

    async def _take_tasks(self, number: int, entry: SlotTask) -> None:
        last: Task | None = None
        while not entry.draining and (self._queue or self._state.running()):
            if self._is_held or not self._queue:  # An attempt on another slot may yet fail, and its task come back.
                await self._changed.wait()
            elif part := self._failures.awaited_part(number, self._choose(number, last)):
                outages = self._failures.outages
                over = first(asyncio.sleep(outages.pause_left(number, part)), self._changed.wait())
                await pause(entry.events, outages.patience_left(number, part), over)
            elif slot := await self._ready_slot(number, entry):
                task = self._choose(number, last)
                seconds = self._timings.most_seconds(task.agent, self._queue.durations.expected(task))
                if not self._failures.awaited_part(number, task) and slot.has_time_for(seconds):
                    self._queue.hand_out(task)
                    await self._attempt(number, entry, slot, last := task)

    def _choose(self, number: int, last: Task | None) -> Task:
        usual = self._queue.next(last)
        preference = self._failures.preference(number, usual)
        return self._queue.least(preference) if preference else usual

    async def _ready_slot(self, number: int, entry: SlotTask) -> Slot | None:
        """None if it failed to get ready, or if its work has gone meanwhile."""
        slot = await first(self._prepare(number, entry), self._until_unneeded(entry))
        return slot if self._queue and not entry.draining and not self._is_held else None

    async def _until_unneeded(self, entry: SlotTask) -> None:
        """A slot can take hours to get ready, as in Slurm's queue, and the run must not wait for that."""
        while not entry.draining and (self._queue or self._state.running()):
            await self._changed.wait()

    async def _prepare(self, number: int, entry: SlotTask) -> Slot | None:
        """The slot, if it is ready for an attempt."""
        try:
            entry.slot = entry.slot or self._open_slot(number)
            if shortage := await self._patience.until_solved(entry.events, Wait.MEMORY, entry.slot.shortage):
                entry.events.note("memory", f"{shortage}. The slot tries anyway", "warning")
            await entry.slot.prepare()
        except Refusal as refusal:
            if not self._orders.any_given:
                self.refusal = refusal
                raise Retire(str(refusal)) from refusal
            entry.events.note("preflight", str(refusal), "warning")
            self._after_failed_launch(number, str(refusal), refused=True)
        except (Fault, OSError) as error:
            failure = error.failure if isinstance(error, Fault) else failure_of(error)
            entry.events.note(failure.cause, failure.detail, "warning")
            self._after_failed_launch(number, failure.detail)
        else:
            self._failures.launched(number)
            self._show_outages()
            return entry.slot
        return None

    def _after_failed_launch(self, number: int, why: str, *, refused: bool = False) -> None:
        if self._is_held:
            return
        verdict = self._failures.launch_failed(number, refused=refused)
        self._show_outages(verdict, why)
        if verdict.retire:
            raise Retire(self._patience.spent(why) if verdict.hopeless else why)

    def _show_outages(self, verdict: Verdict | None = None, why: str = "") -> None:
        """An outage is announced once, however many slots it hits, and is over when the last of them is past it."""
        outages = self._failures.outages
        if verdict and (part := verdict.waited_out) and part in outages.confirmed():
            self._awaited.add(part)
            self._patience.announce(str(part), f"{part} has worked in this run, and now fails: {why}")
        for part in self._awaited - outages.anywhere():
            self._awaited.remove(part)
            self._patience.close(str(part))

    async def _attempt(self, number: int, entry: SlotTask, slot: Slot, task: Task) -> None:
        order = self._orders.next(task, is_last=not self._queue)
        events = EventSink(self._deliver, number, order.attempt)
        events.emit(ev.AttemptStarted(task=task, number=len(self._state.tasks[task]) + 1, folder=order.folder))
        attempt, cut_off = self._state.attempts[order.attempt], Failure(Cause.DAEMON_STOPPED)
        if rerun := rerun_text(self._state, attempt):
            events.note(StampKind.RERUN, rerun, "stamp")
        entry.interruption = asyncio.get_running_loop().create_future()
        try:
            ended = await first(slot.attempt(order), _fault_on(entry.interruption))
            events.emit(self._checked_for_changes(attempt, ended))
        except Fault as fault:
            cut_off = fault.failure
        finally:
            if attempt.ended is None:
                events.emit(ev.AttemptEnded.of(cut_off.cause, detail=cut_off.detail, driver=attempt.driver))
        if place := same_place_text(self._state, attempt):
            events.note("same_place", f"{place}. `loopd skip` sets a route aside", "warning")
        try:
            self._settle(number, attempt)
        finally:  # Also if that retires the slot.
            if self._decide():
                self._refill()
            self._changed.wake()

    def _checked_for_changes(self, attempt: Attempt, ended: ev.AttemptEnded) -> ev.AttemptEnded:
        """Against the baseline as it is now. Another slot may have set it since this attempt began."""
        route, baseline = self._state.routes[attempt.task.route], self._state.baselines[attempt.task.agent]
        return with_changes(ended, changes(baseline, attempt.loaded, route.id, route.town))

    def _void_leaks(self) -> None:
        for event in list(warm_results_to_void(self._state)):
            self._deliver(event)
            self.reconsider(self._state.attempts[event.attempt or 0].task)

    def _count_repeats(self) -> None:
        for event in counted_after_all(self._state):
            self._deliver(event)
            attempt = self._state.attempts[event.attempt or 0]
            self._void_leaks()
            self.reconsider(attempt.task)

    def _settle(self, number: int, attempt: Attempt) -> None:
        task, ended = attempt.task, attempt.ended
        assert ended
        self._void_leaks()
        self._count_repeats()
        excused = self._is_held and ended.outcome is Outcome.INFRA_FAULT
        verdict = Verdict() if excused else self._failures.enter(attempt)
        self._show_outages(verdict, str(ended))
        self._timings.learn(attempt)
        if self._state.counted(task):
            self._queue.measure(task, wall_seconds(attempt))
        elif task not in self._state.skipped():
            if reason := self._failures.reason_to_set_aside(task):
                self._deliver(ev.TaskSetAside(task=task, reason=reason))
            elif self._is_due(task):
                self._queue.put(task, self._failures.failures(task))

        if reason := self._halts.of_agent(task.agent, ended, verdict, partial(self._always_fails, task.agent)):
            self._failures.clear_slots_of(task.agent)
            self._set_aside(lambda other: other.agent == task.agent, reason)
        elif verdict.retire or (verdict.charged and self._failures.is_broken(number, self._open_tasks())):
            raise Retire(f"route after route failed on it, the last with {ended}")
        elif (part := verdict.waited_out) and (reason := self._halts.of_town(ended, verdict)):
            self._failures.clear_town(part)
            self._set_aside(lambda other: self._state.routes[other.route].town == part.name, reason)

    def _open_tasks(self) -> list[Task]:
        return self._queue.tasks() + [attempt.task for attempt in self._state.running()]

    def _always_fails(self, agent: str) -> bool:
        at_work = [attempt.started.slot or 0 for attempt in self._state.running() if attempt.task.agent == agent]
        return self._failures.always_fails(agent, self._open_tasks(), at_work, len(self.slots.working()))

    def _is_due(self, task: Task) -> bool:
        return isinstance(self._state.status(task), Waiting)

    def _set_aside(self, is_meant: Callable[[Task], bool], reason: str) -> None:
        for task in filter(is_meant, self._queue.tasks()):
            self._queue.remove(task)
            self._deliver(ev.TaskSetAside(task=task, reason=reason))
        self._show_outages()


async def _fault_on(interruption: asyncio.Future[Failure]) -> NoReturn:
    why = await interruption
    raise Fault(why.cause, why.detail)
