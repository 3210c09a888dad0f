"""The scheduler: it chooses each slot's next task from one queue, and acts on the ending of each attempt."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import assert_never

from loopd.config.settings import Config
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Outcome, StampKind, Wait
from loopd.daemon.attempt_requests import AttemptRequests, TimingHistory
from loopd.daemon.recovery import actions
from loopd.daemon.recovery.failure_source import Dependency
from loopd.daemon.recovery.give_up import no_scenario_built
from loopd.daemon.recovery.outage_alerts import Patience, pause
from loopd.daemon.recovery.policy import Policy
from loopd.daemon.recovery.repeats import counted_after_all, same_place_text
from loopd.daemon.recovery.void_warm_results import warm_results_to_void
from loopd.daemon.slot_pool import Deliver, Retire, SlotPool, SlotTask
from loopd.errors import Refusal
from loopd.journal import events as ev
from loopd.journal.facts import ChildKilled, DroveWarm
from loopd.journal.state import Attempt, RunState
from loopd.journal.task_status import SkippedByUser, Waiting
from loopd.journal.values import Task
from loopd.judge.changes import changes
from loopd.judge.endings import judge
from loopd.judge.evidence import Evidence
from loopd.process.event_sink import EventSink
from loopd.process.waiting import Wakeup, first
from loopd.results.reruns import rerun_text
from loopd.sampling.race import decisions
from loopd.sampling.sequence import turns
from loopd.schedule import Queue, measured_durations, wall_seconds
from loopd.slot.interface import CheckRequest, Ended, Faulted, Interruption, Refused, Slot, SlotReply, as_reply

_DERIVED: list[Callable[[RunState], Iterable[ev.Event]]] = [counted_after_all, warm_results_to_void, decisions]


class Scheduler:
    def __init__(
        self,
        config: Config,
        state: RunState,
        run_folder: Path,
        deliver: Deliver,
        open_slot: Callable[[int], Slot],
        patience: Patience,
        exclude_node: Callable[[str, str], None] | None = None,
    ) -> None:
        """`deliver` must apply each event to `state`, and pass it to `hear`, before it returns."""
        self.halted: list[str] = []
        """The reasons why all tasks of an agent, a town or the run were set aside or could not be driven."""
        self.refusal: Refusal | None = None
        self._state, self._deliver, self._open_slot, self._exclude_node = state, deliver, open_slot, exclude_node
        self._queue = Queue(measured_durations(state))
        self._policy = Policy(config, state)
        self._patience = patience
        self._announced: set[Dependency] = set()
        self._is_held = False
        self._checks_under_way = 0
        self._checked_anew: set[Attempt] = set()
        self._changed = Wakeup()
        self.slots = SlotPool(config, deliver, self._policy, self._queue, self._changed, self._take_tasks)
        self._timings = TimingHistory(config, state)
        self._requests = AttemptRequests(config, state, run_folder, self._timings)

    async def run(self, slots: int) -> None:
        """Return when no slot is left. Cancelling interrupts the attempts, and closes the slots."""
        self.replan()
        await self.slots.run(slots, self._work_left, lambda: self.refusal is not None)
        self.halted = self._policy.reasons_to_halt()
        if not self.halted and not self._queue and (reason := no_scenario_built(self._state)):
            self.halted.append(reason)
        if self._queue and self.slots.retired and not self.refusal:
            last = next(reversed(self.slots.retired.values()))
            self.halted.append(f"no slot is left. loopd stopped using the last one because {last}")

    def hear(self, event: ev.Event) -> None:
        self._policy.hear(event)
        if self._announced and isinstance(event, ev.DriveBegan | ev.SlotChanged):
            self._close_outages()

    def hold(self, is_held: bool) -> None:
        """While the run is held, no attempt begins, and no failure counts."""
        if is_held != self._is_held:
            self._is_held = is_held
            self._changed.wake()

    def interrupt(self, attempt: Attempt, why: Failure) -> None:
        interruption = self.slots[attempt.started.slot or 0].interruption
        if interruption and not interruption.done():
            interruption.set_result(why)

    def replan(self) -> None:
        """Update the queue from the run's plan, which may have been extended."""
        self._queue.reorder(turns(self._state))
        self.review()

    def review(self, only: Task | None = None) -> None:
        """Log the events that follow from the current state, and make the queue hold exactly the waiting tasks.

        A run has many tasks, so after an attempt just the task `only` is checked, unless new events were logged.
        """
        state = self._state
        for derive in _DERIVED:
            for event in list(derive(state)):
                self._deliver(event)
                only = None
        for task in [only] if only else state.tasks:
            if not isinstance(state.status(task), Waiting):
                self._queue.remove(task)
            elif task not in self._queue:
                self._queue.put(task, self._policy.failures(task))
        for attempt in state.running():
            if isinstance(status := state.set_aside.get(attempt.task), SkippedByUser):
                self.interrupt(attempt, Failure(Cause.TASK_SKIPPED, status.reason))
        self._changed.wake()

    def _work_left(self) -> int:
        return len(self._queue) + len(self._state.running()) + self._checks_under_way + len(self._owed_checks())

    def _owed_checks(self) -> list[Attempt]:
        owed = (reuse.owed_after for agent, reuse in self._state.reuse.items() if not self._policy.has_given_up(agent))
        return [attempt for attempt in owed if attempt and attempt not in self._checked_anew]

    async def _take_tasks(self, number: int, entry: SlotTask) -> None:
        last: Task | None = None
        while not entry.draining and self._work_left():
            if self._is_held or (not self._queue and (self._state.running() or self._checks_under_way)):
                await self._changed.wait()  # Work on another slot may still put a task back in the queue.
            elif not self._queue:
                self._checked_anew.add(owed := self._owed_checks()[0])
                await self._check_reuse(entry, owed, self._ready_slot(number, entry))
                self.review()
            elif (awaited := self._pause_before(number, self._choose(number, last)))[0]:
                over = first(asyncio.sleep(awaited[0]), self._changed.wait())
                await pause(
                    entry.events, self._policy.outages.patience_left(number, awaited[1], time.monotonic()), over
                )
            elif (slot := await self._ready_slot(number, entry)) and self._queue:
                task = self._choose(number, last)
                seconds = self._timings.most_seconds(task.agent, self._queue.durations.expected(task))
                if not self._pause_before(number, task)[0] and slot.has_time_for(seconds):
                    self._queue.hand_out(task)
                    await self._attempt(number, entry, slot, last := task)

    def _pause_before(self, number: int, task: Task) -> tuple[float, Dependency]:
        return self._policy.pause_before(number, task.agent, self._state.routes[task.route].town, time.monotonic())

    def _choose(self, number: int, last: Task | None) -> Task:
        usual = self._queue.next(last)
        preference = self._policy.preference(number, usual, time.monotonic())
        return self._queue.least(preference) if preference else usual

    async def _ready_slot(self, number: int, entry: SlotTask) -> Slot | None:
        """Return the prepared slot, or None if it failed to get ready or is no longer needed."""
        slot = await first(self._prepare(number, entry), self._until_unneeded(entry))
        return None if entry.draining or self._is_held else slot

    async def _until_unneeded(self, entry: SlotTask) -> None:
        """Return when the slot is not needed. It can wait for hours in Slurm's queue, and must not delay the run."""
        while not entry.draining and self._work_left():
            await self._changed.wait()

    async def _prepare(self, number: int, entry: SlotTask) -> Slot | None:
        failed = await as_reply(self._bring_up(number, entry), entry.events)
        if isinstance(failed, Refused) and not self._requests.any_given:
            self.refusal = Refusal(failed.problems)
            raise Retire(str(self.refusal))
        failure, node = failed.failure if failed else None, failed.node if isinstance(failed, Faulted) else ""
        if failure and failure.cause.outcome is not Outcome.INTERRUPTED:
            entry.events.note(failure.cause, failure.detail, "warning")
        if not (failed and self._is_held):
            self._carry_out(
                self._policy.after_launch(number, failure, time.monotonic(), node, isinstance(failed, Refused))
            )
        return None if failed else entry.slot

    async def _bring_up(self, number: int, entry: SlotTask) -> Faulted | Refused | None:
        entry.slot = entry.slot or self._open_slot(number)
        if shortage := await self._patience.until_solved(entry.events, Wait.MEMORY, entry.slot.shortage):
            entry.events.note("memory", f"{shortage}. The slot tries anyway", "warning")
        return await entry.slot.prepare()

    async def _attempt(self, number: int, entry: SlotTask, slot: Slot, task: Task) -> None:
        state, request = self._state, self._requests.next(task, is_last=not self._queue)
        events = EventSink(self._deliver, number, request.attempt)
        events.emit(ev.AttemptStarted(task=task, number=len(state.tasks[task]) + 1, folder=request.folder))
        attempt, entry.interruption = state.attempts[request.attempt], Interruption()
        if rerun := rerun_text(state, attempt):
            events.note(StampKind.RERUN, rerun, "stamp")
        driving = asyncio.ensure_future(slot.attempt(request, entry.interruption))
        try:
            await asyncio.wait([driving])
        finally:  # Even if the run is being stopped, wait for the reply, because the route may have just ended.
            if not driving.done():
                self.interrupt(attempt, Failure(Cause.DAEMON_STOPPED))
            events.emit(self._judged(attempt, reply := await driving))
        if place := same_place_text(state, attempt):
            events.note("same_place", f"{place}. To leave the route out, use `loopd skip`", "warning")
        if isinstance(reply, Ended) and reply.is_warm and attempt.may_count:
            await self._check_reuse(entry, attempt, asyncio.sleep(0, slot))
        self._timings.learn(attempt)
        if state.counted(task):
            self._queue.measure(task, wall_seconds(attempt))
        self.review(task)
        node = "" if isinstance(reply, Refused) else reply.node
        self._carry_out(self._policy.after_attempt(attempt, time.monotonic(), node, self._is_held))

    def _judged(self, attempt: Attempt, reply: SlotReply) -> ev.AttemptEnded:
        """Judge against the agent's recorded files and settings, which another slot may have set during the attempt."""
        if not isinstance(reply, Ended):
            reply = Ended(evidence=Evidence(cut_short=reply.failure, driver=attempt.driver))
        route, baseline = self._state.routes[attempt.task.route], self._state.baselines[attempt.task.agent]
        killed = "; ".join(fact.text for fact in attempt.stated(ChildKilled))
        evidence = reply.evidence.model_copy(update={"killed_child": killed})
        ending = judge(evidence, changes(baseline, attempt.loaded, route.id, route.town))
        seen = {name: getattr(reply, name) for name in ("phase", "ticks", "trace_digest", "place", "memory")}
        return ev.AttemptEnded.of(**ending._asdict(), **seen, driver=reply.evidence.driver)

    async def _check_reuse(self, entry: SlotTask, attempt: Attempt, ready: Awaitable[Slot | None]) -> None:
        """Run the reuse check if one is due after this attempt. If the check cannot run, it stays due."""
        agent, references = attempt.task.agent, [warm.check_on for warm in attempt.stated(DroveWarm) if warm.check_on]
        self._checks_under_way += 1
        try:
            if (slot := await ready) and references and not self._state.reuse[agent].failed_after:
                folder, baseline = attempt.started.folder, self._state.baselines[agent]
                request = CheckRequest(
                    attempt=attempt.id, agent=agent, folder=folder, reference=references[0], baseline=baseline
                )
                if failed := await slot.check_reuse(request):
                    text = f"The reuse check of {agent} could not be made, and is postponed: {failed.failure.detail}"
                    entry.events.note("unchecked", text, "warning")
        finally:
            self._checks_under_way -= 1
            self._changed.wake()

    def _carry_out(self, decided: list[actions.Action]) -> None:
        state, retire = self._state, None
        for action in decided:
            match action:
                case actions.Retry(task):
                    self._queue.put(task, self._policy.failures(task))
                case actions.WaitFor(dependency, failure, alert):
                    if alert:
                        self._announced.add(dependency)
                        self._patience.announce(
                            str(dependency), f"{dependency} has worked in this run, and now fails: {failure}"
                        )
                case actions.GiveUpTask(task, reason):
                    self._set_aside([task], reason)
                case actions.GiveUpAgent(agent, reason):
                    self._set_aside([task for task in self._queue.tasks() if task.agent == agent], reason)
                case actions.GiveUpTown(town, reason):
                    self._set_aside(
                        [task for task in self._queue.tasks() if state.routes[task.route].town == town], reason
                    )
                case actions.ExcludeNode(node, reason):
                    assert self._exclude_node
                    self._exclude_node(node, reason)
                case actions.RetireSlot(reason):
                    retire = Retire(reason)
                case _:
                    assert_never(action)
        self._close_outages()
        if retire:
            raise retire

    def _set_aside(self, tasks: list[Task], reason: str) -> None:
        for task in tasks:
            self._deliver(ev.TaskSetAside(task=task, reason=reason))
        if tasks:
            self.review(tasks[0] if len(tasks) == 1 else None)

    def _close_outages(self) -> None:
        """End each announced outage that no slot has any more. An outage is announced once for all slots."""
        for dependency in self._announced - self._policy.outages.anywhere():
            self._announced.remove(dependency)
            self._patience.close(str(dependency))
