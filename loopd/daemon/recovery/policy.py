"""The recovery policy: it takes the ending of an attempt, and returns actions. It does no I/O and reads no clock.

`_blame` decides what caused a failure, and `_charge` decides what to do about it. Each `loopd start` resets the counts
of failures, but what has worked is read from the log. docs/reference/recovery.md has the rules as a table.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Literal

from loopd.config.settings import Config
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Outcome
from loopd.daemon.recovery import failure_source as source
from loopd.daemon.recovery import give_up
from loopd.daemon.recovery.actions import (
    Action,
    ExcludeNode,
    GiveUpAgent,
    GiveUpTask,
    GiveUpTown,
    RetireSlot,
    Retry,
    WaitFor,
)
from loopd.daemon.recovery.failure_source import LAUNCH, Dependency
from loopd.daemon.recovery.outages import CONFIRMED_AFTER, Outages
from loopd.daemon.recovery.repeats import same_place_text
from loopd.journal import events as ev
from loopd.journal.state import Attempt, RunState
from loopd.journal.task_status import Waiting
from loopd.journal.values import Task
from loopd.text import count, with_detail

# If a simulator has never started, and this many launches fail in a row, loopd assumes that it never will.
LAUNCHES = 3
# A task that is interrupted this often by low disk space probably fills the disk itself, and frees the space each time
# that it is ended.
DISK_INTERRUPTIONS = 5
# When this many nodes have been excluded with no success in between, the config is the likelier cause.
NODES_IN_A_ROW = 3

Suspect = tuple[Literal["task", "route", "agent", "town", "slot", "node"], Hashable]
Blame = Literal["nobody", "task", "route", "slot", "outage", "unknown"]


class Policy:
    def __init__(self, config: Config, state: RunState) -> None:
        self._config, self._limits, self._state = config, config.recovery, state
        self.outages = Outages(config.recovery.patience)
        self._strikes: defaultdict[Suspect, list[Attempt]] = defaultdict(list)
        """For each suspect, the consecutive failures that count against it."""
        self._failed_launches: Counter[int] = Counter()
        self._node_faults: defaultdict[str, set[object]] = defaultdict(set)
        self._given_up: dict[Suspect, str] = {}
        """The suspects that loopd no longer uses, with the reasons.

        A retired slot that is tried again stays here until it gives a result.
        """

    def after_attempt(self, attempt: Attempt, now: float, node: str = "", disk_is_low: bool = False) -> list[Action]:
        task, ended = attempt.task, _ending(attempt)
        self._end_passed_outages(attempt)
        actions: list[Action] = []
        if node and ended.outcome is not Outcome.INTERRUPTED:
            origin = ended.detail if ended.cause == Cause.JOB_LOST else task.route
            actions += self._about_node(node, str(ended), origin if ended.outcome is Outcome.INFRA_FAULT else None)
        if ended.outcome.counts:
            self._clear_strikes(attempt)
        reason = self._given_up.get(("agent", task.agent))
        if reason := reason or give_up.reason_to_give_up(self._state, attempt, self._config):
            return [*actions, self._give_up_agent(task.agent, reason)]
        on_others = list(self._charge(attempt, self._blame(attempt, disk_is_low), now))
        if isinstance(self._state.status(task), Waiting):
            reason = self._reason_to_give_up_task(task)
            actions.append(GiveUpTask(task, reason) if reason else Retry(task))
        return actions + on_others

    def _blame(self, attempt: Attempt, disk_is_low: bool) -> Blame:
        ended, slot = _ending(attempt), _slot(attempt)
        is_infra = ended.outcome is Outcome.INFRA_FAULT
        if ended.cause in (Cause.DISK_LOW, Cause.OUTLASTED_JOB):
            return "task"
        if ended.outcome.counts or ended.outcome is Outcome.INTERRUPTED or ended.cause == Cause.REACHED:
            return "nobody"
        if is_infra and disk_is_low:
            return "nobody"
        failed = source.failed_dependency(self._state, attempt)
        if self._is_the_routes_or_towns_own(attempt, failed):
            return "route"
        if is_infra and self.is_on_probation(slot):
            return "slot"
        tasks = {one.task for one in (*self._strikes["agent", attempt.task.agent], attempt)}
        is_shared = source.is_plainly_shared(failed, attempt) or len(tasks) >= self._limits.halt_after
        if is_infra and (is_shared or failed in self.outages.on(slot)) and self._may_wait_for(failed, slot):
            return "outage"
        return "unknown"

    def _charge(self, attempt: Attempt, blame: Blame, now: float) -> Iterator[Action]:
        task, slot, ended = attempt.task, _slot(attempt), _ending(attempt)
        against: dict[Blame, list[Suspect]] = {
            "task": [("task", task)],
            "route": [("task", task), ("route", task[:2])],
            "outage": [("agent", task.agent), ("slot", slot)],
            "unknown": [("task", task), ("agent", task.agent), ("slot", slot)],
        }
        for suspect in against.get(blame, ()):
            self._strikes[suspect].append(attempt)
        if blame == "route":
            self._excuse(lambda one: one.task[:2] == task[:2])
        elif blame == "outage":
            yield from self._wait_or_give_up(attempt, now)
        elif blame == "unknown" and self._always_fails(task.agent):
            yield self._give_up_agent(task.agent, f"every attempt of {task.agent} fails in the same way, with {ended}")
        elif blame == "slot" or (blame == "unknown" and self._is_broken(slot)):
            yield self._retire(slot, f"routes kept failing on it, the last with {ended}")

    def _wait_or_give_up(self, attempt: Attempt, now: float) -> Iterator[Action]:
        slot, ended, failed = _slot(attempt), _ending(attempt), source.failed_dependency(self._state, attempt)
        outage = self.outages.fail(slot, failed, now, ended.utc)
        reason = give_up.after_waiting(f"{failed} no longer works: {ended}", self._limits.patience)
        yield WaitFor(failed, str(ended), alert=outage.failures >= CONFIRMED_AFTER)
        works_elsewhere = source.has_worked_since(self._state, failed, outage.began_utc)
        if works_elsewhere and (outage.is_hopeless or self._has_failed_many_routes(slot)):
            yield self._retire(slot, f"routes kept failing on it, the last with {ended}")
        elif failed.kind == "town" and (outage.is_hopeless or ("town", failed.name) in self._given_up):
            self._excuse(lambda one: self._town(one.task) == failed.name)
            self.outages.keep_only(self.outages.anywhere() - {failed})
            yield GiveUpTown(failed.name, self._given_up.setdefault(("town", failed.name), reason))
        elif outage.is_hopeless:
            yield self._give_up_agent(failed.name, reason)

    def after_launch(
        self, slot: int, failure: Failure | None, now: float, node: str = "", refused: bool = False
    ) -> list[Action]:
        if failure is None:
            self._failed_launches[slot] = 0
            self.outages.end(slot, LAUNCH)
            return []
        if failure.cause.outcome is Outcome.INTERRUPTED and failure.cause is not Cause.OUTLASTED_JOB:
            return []
        if node and failure.cause.outcome is Outcome.INFRA_FAULT and self._may_blame_nodes():
            origin = failure.detail if failure.cause is Cause.JOB_LOST else object()
            return self._about_node(node, with_detail(failure.cause, failure.detail), origin)
        if self._may_wait_for(LAUNCH, slot):
            if (outage := self.outages.fail(slot, LAUNCH, now, self._state.last_utc)).is_hopeless:
                return [self._retire(slot, give_up.after_waiting(failure.detail, self._limits.patience))]
            return [WaitFor(LAUNCH, failure.detail, alert=outage.failures >= CONFIRMED_AFTER)]
        self._failed_launches[slot] += 1
        tries = 1 if refused or self.is_on_probation(slot) else max(LAUNCHES, self._limits.attempts)
        return [self._retire(slot, failure.detail)] if self._failed_launches[slot] >= tries else []

    def hear(self, event: ev.Event) -> None:
        """Handle the other events that end an outage or clear a suspect."""
        match event:
            case ev.DriveBegan() if attempt := self._state.attempts.get(event.attempt or 0):
                self._end_passed_outages(attempt)
            case ev.SlotChanged(state="closed" | "retired", slot=int(slot)):
                self.outages.end(slot, *self.outages.on(slot))
            case ev.TasksUnskipped():
                for task in event.tasks:
                    self._strikes.pop(("task", task), None)
            case ev.ChangesAccepted() if any(task.agent == event.agent for task in self._state.open_tasks()):
                self._given_up.pop(("agent", event.agent), None)

    def is_on_probation(self, slot: int) -> bool:
        """Whether the slot was retired, and has given no result since. One more failure retires it again."""
        return ("slot", slot) in self._given_up

    def pardon(self, slot: int) -> None:
        self._given_up.pop(("slot", slot), None)

    def has_given_up(self, agent: str) -> bool:
        return ("agent", agent) in self._given_up

    def reasons_to_halt(self) -> list[str]:
        return [
            reason + (give_up.results_left_behind(self._state, str(name)) if kind == "agent" else "")
            for (kind, name), reason in self._given_up.items()
            if kind in ("agent", "town")
        ]

    def failures(self, task: Task) -> int:
        """The task's failures. One from before a resume also counts, so that a resume starts with other tasks."""
        has_failed = any(attempt.outcome is Outcome.INFRA_FAULT for attempt in self._state.tasks[task])
        return len(self._strikes.get(("task", task), ())) or int(has_failed)

    def pause_before(self, slot: int, agent: str, town: str, now: float) -> tuple[float, Dependency]:
        """How many seconds the slot must wait before it tries such a task, and for which dependency."""
        return max((self.outages.pause_left(slot, one, now), one) for one in (LAUNCH, *source.needed_for(agent, town)))

    def preference(self, slot: int, usual: Task, now: float) -> Callable[[Task], tuple[object, ...]] | None:
        """A sort key that prefers a task unlike the recent failures, to find out what causes them."""
        recent = self._strikes["slot", slot] + self._strikes["agent", usual.agent]
        if not recent and not self.outages.on(slot):
            return None
        names = {one.task.route for one in recent}
        failed = [self._state.routes[name] for name in names]
        towns, scenarios = {route.town for route in failed}, {kind for route in failed for kind in route.scenarios}
        streaks = Counter(one.task.agent for one in self._strikes["slot", slot])
        pause = cache(lambda agent, town: math.ceil(self.pause_before(slot, agent, town, now)[0]))

        @cache  # The tasks of a route's many seeds have the same few keys.
        def key(agent: str, name: str, tries: int) -> tuple[object, ...]:
            route = self._state.routes[name]
            return (
                pause(agent, route.town),
                # If the agent fails on another slot too, this slot is not the cause.
                streaks[agent] >= self._limits.halt_after,
                agent != usual.agent,
                ("route", (agent, name)) in self._strikes,
                name in names,
                route.town in towns,
                tries,
                not scenarios.isdisjoint(route.scenarios),
            )

        return lambda task: key(task.agent, task.route, len(self._state.tasks[task]))

    def _is_the_routes_or_towns_own(self, attempt: Attempt, failed: Dependency) -> bool:
        slot = _slot(attempt)
        if failed.kind == "town":
            return not self._may_wait_for(failed, slot) and source.is_the_towns_own(self._state, attempt)
        if source.is_plainly_shared(failed, attempt) and failed in self.outages.anywhere():
            return False
        return source.is_the_routes_own(self._state, attempt) or source.is_the_towns_own(self._state, attempt)

    def _may_wait_for(self, failed: Dependency, slot: int) -> bool:
        if not self._limits.patience or self.is_on_probation(slot):
            return False
        # If a town that has worked fails to load on this slot, a new town's failure is probably the same outage.
        towns_out = (other for other in self.outages.on(slot) if other.kind == failed.kind == "town")
        return any(source.has_worked(self._state, other, slot) for other in (failed, *towns_out))

    def _reason_to_give_up_task(self, task: Task) -> str | None:
        endings = list(map(_ending, self._strikes.get(("task", task), ())))
        if sum(ended.cause == Cause.DISK_LOW for ended in endings) >= DISK_INTERRUPTIONS:
            return f"disk space ran low in {DISK_INTERRUPTIONS} attempts. Check what the agent writes on this route"
        if not (endings := [ended for ended in endings if ended.cause != Cause.DISK_LOW]):
            return None
        *earlier, last = endings
        if last.outcome is not Outcome.INFRA_FAULT and any(other.cause == last.cause for other in earlier):
            return f"{last.outcome} twice for the same cause, {last}"
        if (failed := sum(ended.outcome is not Outcome.INTERRUPTED for ended in endings)) < self._limits.attempts:
            return None
        reason = f"{count(failed, 'attempt')} failed, the last with {last}"
        place = same_place_text(self._state, self._state.tasks[task][-1])
        return f"{place}. {reason}" if place else reason

    def _always_fails(self, agent: str) -> bool:
        """Whether all of the agent's attempts fail in the same way, and not only on one route, town or slot."""
        enough, streak, state = self._limits.halt_after, self._strikes["agent", agent], self._state
        alike = [one for one in streak if _ending(one).cause == _ending(streak[-1]).cause]
        least_routes = enough if source.has_worked(state, Dependency("drive", agent), 0) else min(enough, 2)
        slots = set(map(_slot, alike))
        return (
            len(alike) >= enough
            and len({one.task.route for one in alike}) >= least_routes
            and len(slots) >= min(len(state.open_slots()), 2)
            and slots >= {_slot(one) for one in state.running() if one.task.agent == agent}
            and not self._may_fare_better(alike, agent)
        )

    def _is_broken(self, slot: int) -> bool:
        return self._has_failed_many_routes(slot) and not self._may_fare_better(self._strikes["slot", slot])

    def _has_failed_many_routes(self, slot: int) -> bool:
        return len({one.task.route for one in self._strikes["slot", slot]}) >= self._limits.retire_after

    def _may_fare_better(self, streak: list[Attempt], agent: str | None = None) -> bool:
        """Whether a remaining task differs from the failed ones in a way that could matter.

        Any town may crash a simulator, so every town is tried. Other differences are tried only until twice
        `halt_after` routes have failed, so that a wrong config is still reported soon.
        """
        routes, failed = self._state.routes, {one.task.route for one in streak}
        tasks = (task for task in self._state.open_tasks() if agent in (None, task.agent))
        left = {task.route for task in tasks if ("route", task[:2]) not in self._strikes} - failed
        new_town = not {routes[name].town for name in left} <= {routes[name].town for name in failed}
        if Cause(_ending(streak[-1]).cause).restart == "simulator":
            return new_town or (bool(left) and len(failed) < 2 * self._limits.halt_after)
        return new_town and len(failed) < 2 * self._limits.halt_after

    def _about_node(self, node: str, failure: str, origin: object) -> list[Action]:
        """Record a failure on a node, or a success if `origin` is None.

        Failures with the same `origin`, such as a route or a lost job, count once.
        """
        if ("node", node) in self._given_up:
            return []
        if origin is None:
            for name in [name for name in self._node_faults if name == node or ("node", name) in self._given_up]:
                del self._node_faults[name]
            return []
        self._node_faults[node].add(origin)
        assert self._config.cluster
        if len(self._node_faults[node]) < self._config.cluster.exclude_after or not self._may_blame_nodes():
            return []
        return [ExcludeNode(node, self._given_up.setdefault(("node", node), failure))]

    def _may_blame_nodes(self) -> bool:
        return sum(("node", name) in self._given_up for name in self._node_faults) < NODES_IN_A_ROW

    def _end_passed_outages(self, attempt: Attempt) -> None:
        self.outages.end(_slot(attempt), *source.passed_by(self._state, attempt))

    def _clear_strikes(self, result: Attempt) -> None:
        state, slot = self._state, _slot(result)
        for suspect in (("agent", result.task.agent), ("route", result.task[:2]), ("slot", slot)):
            self._strikes.pop(suspect, None)
        self.pardon(slot)
        if self.outages.anywhere():  # Other slots may have driven all the tasks for which a slot was waiting.
            places = {(task.agent, self._town(task)) for task in state.open_tasks()}
            self.outages.keep_only({LAUNCH}.union(*(source.needed_for(*place) for place in places)))

    def _excuse(self, is_explained: Callable[[Attempt], bool]) -> None:
        """Stop counting the failures that match `is_explained` against any slot or agent."""
        for (kind, _), strikes in self._strikes.items():
            if kind in ("slot", "agent"):
                strikes[:] = [one for one in strikes if not is_explained(one)]

    def _give_up_agent(self, agent: str, reason: str) -> GiveUpAgent:
        self._excuse(lambda one: one.task.agent == agent)
        self.outages.keep_only(self.outages.anywhere() - {Dependency("load", agent), Dependency("drive", agent)})
        return GiveUpAgent(agent, self._given_up.setdefault(("agent", agent), reason))

    def _retire(self, slot: int, reason: str) -> RetireSlot:
        self._given_up["slot", slot], self._failed_launches[slot] = reason, 0
        self._strikes.pop(("slot", slot), None)
        return RetireSlot(reason)

    def _town(self, task: Task) -> str:
        return self._state.routes[task.route].town


def _ending(attempt: Attempt) -> ev.AttemptEnded:
    assert attempt.ended
    return attempt.ended


def _slot(attempt: Attempt) -> int:
    return attempt.started.slot or 0
