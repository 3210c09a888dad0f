"""What follows from a failure: a wait, another try, or giving up a task, a slot, a town or an agent.

These are decisions only, with no I/O. Each `start` counts failures anew, but what has worked is read from the log.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

from loopd.config.settings import Recovery
from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.daemon.recovery import failure_source
from loopd.daemon.recovery.failure_source import LAUNCH, Dependency
from loopd.daemon.recovery.outages import Outages
from loopd.daemon.recovery.repeats import same_place_text
from loopd.journal.events import AttemptEnded
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Task
from loopd.text import count

# A simulator that has never come up, and fails to this often in a row, will not come up.
LAUNCHES = 3
# A task that a low disk interrupts this often fills the disk itself, and frees it each time that it is ended.
DISK_INTERRUPTIONS = 5


class FailedAttempt(NamedTuple):
    task: Task
    slot: int
    cause: Cause


@dataclass(frozen=True)
class Verdict:
    waited_out: Dependency | None = None
    """The failure belongs to an outage of this part, and not to the task."""
    hopeless: bool = False
    """The outage has outlasted the patience."""
    retire: bool = False
    """The slot is to blame."""
    charged: bool = False
    """The failure counts against the slot and the agent, as well as the task."""


class Failures:
    def __init__(self, limits: Recovery, state: RunState) -> None:
        self.outages = Outages(limits.patience)
        self.on_probation: set[int] = set()
        """The slots that were retired, and have had no result since. One failure retires them again."""
        self._limits = limits
        self._state = state
        self._by_task: defaultdict[Task, list[AttemptEnded]] = defaultdict(list)
        self._before = Counter(one.task for one in state.attempts.values() if one.outcome is Outcome.INFRA_FAULT)
        self._suspect_routes: set[tuple[str, str]] = set()  # with their agents
        # Failures in a row, apart from those of a route or a town.
        self._by_agent: defaultdict[str, list[FailedAttempt]] = defaultdict(list)
        self._by_slot: defaultdict[int, list[FailedAttempt]] = defaultdict(list)
        self._launches: Counter[int] = Counter()
        self._disk_interruptions: Counter[Task] = Counter()

    def launched(self, slot: int) -> None:
        self._launches[slot] = 0
        self.outages.end(slot, LAUNCH)

    def launch_failed(self, slot: int, *, refused: bool = False) -> Verdict:
        if self._may_wait_for(LAUNCH, slot):
            hopeless = self.outages.fail(slot, LAUNCH, self._state.last_utc).is_hopeless
            return Verdict(LAUNCH, hopeless, retire=hopeless)
        self._launches[slot] += 1
        tries = 1 if refused or slot in self.on_probation else max(LAUNCHES, self._limits.attempts)
        return Verdict(retire=self._launches[slot] >= tries)

    def enter(self, attempt: Attempt) -> Verdict:
        task, slot, ended = attempt.task, attempt.started.slot or 0, attempt.ended
        assert ended
        self.enter_progress(attempt)
        if ended.outcome.counts:
            self._end_needless_outages()
            self._by_agent[task.agent].clear()
            self._by_slot[slot].clear()
            for streak in self._by_slot.values():
                streak[:] = self._without_those_of_towns(streak)
            self._suspect_routes.discard((task.agent, task.route))
            self.on_probation.discard(slot)
        elif ended.cause == Cause.DISK_LOW:
            self._disk_interruptions[task] += 1
        elif ended.cause == Cause.OUTLASTED_JOB:
            self._by_task[task].append(ended)
        elif ended.outcome is not Outcome.INTERRUPTED and ended.cause not in (Cause.REACHED, Cause.MODEL_CHANGED):
            return self._enter_failure(attempt, slot, ended)
        return Verdict()

    def enter_progress(self, attempt: Attempt) -> None:
        """End the outages that the attempt has got past. It may still be running."""
        self.outages.end(attempt.started.slot or 0, *failure_source.parts_passed(self._state, attempt))

    def retired(self, slot: int) -> None:
        self.on_probation.add(slot)
        self._by_slot[slot].clear()
        self._launches[slot] = 0

    def forget(self, task: Task) -> None:
        self._by_task.pop(task, None)
        self._disk_interruptions.pop(task, None)

    def _end_needless_outages(self) -> None:
        """Other slots may have driven all the tasks for which a slot was waiting."""
        state = self._state
        if self.outages.anywhere():
            places = {
                (task.agent, state.routes[task.route].town) for task in state.due() if task not in state.set_aside
            }
            self.outages.keep_only({LAUNCH}.union(*(failure_source.parts_needed(*place) for place in places)))

    def _enter_failure(self, attempt: Attempt, slot: int, ended: AttemptEnded) -> Verdict:
        state, task, part = self._state, attempt.task, failure_source.failed_part(self._state, attempt)
        is_infra = ended.outcome is Outcome.INFRA_FAULT
        if self._is_its_own(attempt, slot, part):
            self._by_task[task].append(ended)
            self._suspect_routes.add((task.agent, task.route))
            for streak in (self._by_agent[task.agent], *self._by_slot.values()):
                streak[:] = [other for other in streak if other.task[:2] != task[:2]]
            if part.kind == "town" or not self._by_slot[slot]:
                self.outages.end(slot, part)
            return Verdict()
        if is_infra and slot in self.on_probation:
            return Verdict(retire=True)

        failure = FailedAttempt(task, slot, Cause(ended.cause))
        self._by_agent[task.agent].append(failure)
        self._by_slot[slot].append(failure)
        many = len({other.task for other in self._by_agent[task.agent]}) >= self._limits.halt_after
        shared = many or failure_source.is_plainly_shared(part, attempt) or part in self.outages.on(slot)
        if not (is_infra and shared and self._may_wait_for(part, slot)):
            self._by_task[task].append(ended)
            return Verdict(charged=True)
        outage = self.outages.fail(slot, part, ended.utc)
        works_elsewhere = failure_source.has_worked_since(state, part, outage.began_utc)
        retire = works_elsewhere and (outage.is_hopeless or self._has_failed_many_routes(slot))
        return Verdict(part, outage.is_hopeless, retire)

    def _is_its_own(self, attempt: Attempt, slot: int, part: Dependency) -> bool:
        """Whether the failure belongs to the route or its town, and not to an outage that is under way."""
        if part.kind == "town":
            return not self._may_wait_for(part, slot) and failure_source.is_the_towns_own(self._state, attempt)
        if failure_source.is_plainly_shared(part, attempt) and part in self.outages.anywhere():
            return False
        if failure_source.is_the_routes_own(self._state, attempt):
            return True
        return part not in self.outages.on(slot) and failure_source.is_the_towns_own(self._state, attempt)

    def _may_wait_for(self, part: Dependency, slot: int) -> bool:
        if not self._limits.patience or slot in self.on_probation:
            return False
        # While a good town does not load on this slot, a new town's failure says nothing against that town.
        good_towns_out = (other for other in self.outages.on(slot) if other.kind == part.kind == "town")
        return any(failure_source.has_worked(self._state, other, slot) for other in (part, *good_towns_out))

    def failures(self, task: Task) -> int:
        """Also those before a resume, so that it does not begin with the tasks that halted the run."""
        return len(self._by_task.get(task, ())) + bool(self._before[task])

    def reason_to_set_aside(self, task: Task) -> str | None:
        if self._disk_interruptions[task] >= DISK_INTERRUPTIONS:
            return f"the disk ran low in {DISK_INTERRUPTIONS} of its attempts. See what the agent writes on this route"
        failures = self._by_task.get(task, [])
        if not failures:
            return None
        *earlier, last = failures
        if last.outcome is not Outcome.INFRA_FAULT and any(other.cause == last.cause for other in earlier):
            return f"{last.outcome} twice for the same cause, {last}"
        if (failed := sum(ended.outcome is not Outcome.INTERRUPTED for ended in failures)) < self._limits.attempts:
            return None
        reason = f"{count(failed, 'attempt')} failed, the last with {last}"
        place = same_place_text(self._state, self._state.tasks[task][-1])
        return f"{place}. {reason}" if place else reason

    def awaited_part(self, slot: int, task: Task) -> Dependency | None:
        """The part for whose sake the slot must pause before it tries this task."""
        seconds, part = self._pause(slot, task.agent, self._state.routes[task.route].town)
        return part if seconds else None

    def _pause(self, slot: int, agent: str, town: str) -> tuple[float, Dependency]:
        needed = LAUNCH, *failure_source.parts_needed(agent, town)
        return max((self.outages.pause_left(slot, part), part) for part in needed)

    def preference(self, slot: int, usual: Task) -> Callable[[Task], tuple[object, ...]] | None:
        """After failures, a key whose least task shows best what is to blame. None if the `usual` one will do."""
        recent = self._by_slot[slot] + self._by_agent[usual.agent]
        if not recent and not self.awaited_part(slot, usual):
            return None
        streaks = Counter(failure.task.agent for failure in self._by_slot[slot])
        routes, towns, scenarios = {one.task.route for one in recent}, self._towns(recent), self._scenarios(recent)
        places = product(self._state.header.agents, {route.town for route in self._state.routes.values()})
        pauses = {place: math.ceil(self._pause(slot, *place)[0]) for place in places}

        @cache  # The tasks of a route's many seeds have the same few keys.
        def key(agent: str, name: str, tries: int) -> tuple[object, ...]:
            route = self._state.routes[name]
            return (
                pauses[agent, route.town],
                streaks[agent] >= self._limits.halt_after,  # If it fails on another slot too, this one is sound.
                agent != usual.agent,
                (agent, name) in self._suspect_routes,
                name in routes,
                route.town in towns,
                tries,
                not scenarios.isdisjoint(route.scenarios),
            )

        return lambda task: key(task.agent, task.route, len(self._state.tasks[task]))

    def always_fails(self, agent: str, queued: Iterable[Task], slots_at_work: Collection[int], open_slots: int) -> bool:
        """Whether all of the agent's attempts fail alike. One bad route, town or slot is not that."""
        enough = self._limits.halt_after
        streak = self._by_agent[agent]
        alike = [failure for failure in streak if failure.cause == streak[-1].cause]
        routes = {failure.task.route for failure in alike}
        slots = {failure.slot for failure in alike}
        return (
            len(alike) >= enough
            and len(routes)
            >= (enough if failure_source.has_worked(self._state, Dependency("drive", agent), 0) else min(enough, 2))
            and len(slots) >= min(open_slots, 2)
            and slots >= set(slots_at_work)
            and not self._may_fare_better((task for task in queued if task.agent == agent), alike)
        )

    def is_broken(self, slot: int, queued: Iterable[Task]) -> bool:
        streak = self._by_slot[slot]
        if not self._has_failed_many_routes(slot):
            return False
        # A result on any slot clears its agent's streak, which then lacks some of this slot's failures.
        others_work = any(failure not in self._by_agent[failure.task.agent] for failure in streak)
        return others_work or not self._may_fare_better(queued, streak)

    def clear_slots_of(self, agent: str) -> None:
        """The agent was to blame, so its failures no longer count against any slot."""
        for slot, streak in self._by_slot.items():
            streak[:] = [failure for failure in streak if failure.task.agent != agent]
            self.outages.end(slot, Dependency("load", agent), Dependency("drive", agent))

    def clear_town(self, town: Dependency) -> None:
        """Likewise for a town."""
        for streak in (*self._by_slot.values(), *self._by_agent.values()):
            streak[:] = [failure for failure in streak if self._towns([failure]) != {town.name}]
        for slot in self._by_slot:
            self.outages.end(slot, town)

    def _may_fare_better(self, queued: Iterable[Task], streak: list[FailedAttempt]) -> bool:
        """Whether a task is left that differs from those that failed in a way that could matter.

        Any town may crash a simulator, so each is tried. The other differences get as many tries again as
        `halt_after`, so that a wrong config is still seen soon.
        """
        routes, towns, scenarios = {one.task.route for one in streak}, self._towns(streak), self._scenarios(streak)
        left = [self._state.routes[task.route] for task in queued if task[:2] not in self._suspect_routes]
        new_town = any(route.town not in towns for route in left)
        of_the_simulator = streak[-1].cause.restart == "simulator"
        if new_town and of_the_simulator:
            return True
        new_scenario = any(not scenarios.issuperset(route.scenarios) for route in left)
        new_road = of_the_simulator and any(route.id not in routes for route in left)
        return len(routes) < 2 * self._limits.halt_after and (new_town or new_scenario or new_road)

    def _without_those_of_towns(self, streak: list[FailedAttempt]) -> list[FailedAttempt]:
        """Once a town has given a result, the simulator's failures in towns that have given none are their own."""
        good = failure_source.good_towns(self._state) if streak else set()
        return [one for one in streak if one.cause.restart != "simulator" or self._towns([one]) <= good]

    def _has_failed_many_routes(self, slot: int) -> bool:
        return len({failure.task.route for failure in self._by_slot[slot]}) >= self._limits.retire_after

    def _towns(self, failures: list[FailedAttempt]) -> set[str]:
        return {self._state.routes[failure.task.route].town for failure in failures}

    def _scenarios(self, failures: list[FailedAttempt]) -> set[str]:
        return {kind for failure in failures for kind in self._state.routes[failure.task.route].scenarios}
