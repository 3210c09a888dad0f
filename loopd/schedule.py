"""The order in which tasks are driven, and how long they will take. The daemon and every estimate use this code."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from statistics import fmean
from typing import Any, NamedTuple

from loopd.journal.state import Attempt, RunState
from loopd.journal.values import PlannedRoute, Task
from loopd.sampling.sequence import Step, turns

AGENT_LEAD = 4  # A slot keeps its agent, and so its warm model, while that agent is at most this many turns ahead.
# A failed task waits this many turns for each failure. At the end of the queue it would hold up the estimated score,
# which uses only the unbroken prefix of the order.
RETRY_AFTER = 8
# Within a turn, a slot keeps its agent or its town if the longest task there is at least this share of the longest.
SAME_AGENT = 0.5
SAME_TOWN = 0.9
_WORTH_REORDERING = 0.05  # tasks are reordered when their route's size changes by this share

_SIGMAS = 2.5  # a little over the usual 2, as a few stuck routes take much of a run's time
_GUESSED_SPREAD = 0.4  # of one task's time, as a share of the mean, until four have been timed
_TOWN_SPREAD = 0.3  # of an agent's pace from town to town, as a share of the mean
_MAX_ERROR = 3  # an estimate without evidence is assumed to be right within this factor


@dataclass(slots=True)
class _Rate:
    amount: float = 0
    per: float = 0

    def add(self, amount: float, per: float) -> None:
        self.amount += amount
        self.per += per

    def value(self) -> float:
        return self.amount / self.per if self.per else 0


class Durations:
    """Expected wall seconds: a route's size times an agent's pace. Size is length, until the route has been timed."""

    def __init__(self, routes: Mapping[str, PlannedRoute], paces: Mapping[str, float] | None = None) -> None:
        """`paces` are seconds per metre, for agents that have not been timed yet."""
        self.routes = routes
        self._stated = paces or {}
        self._overall = _Rate()
        self._samples: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)  # metres and seconds
        self._towns: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._paces: defaultdict[str, _Rate] = defaultdict(_Rate)
        self._timings: defaultdict[str, defaultdict[str, _Rate]] = defaultdict(lambda: defaultdict(_Rate))
        self._sizes: dict[str, float] = {}

    def measure(self, task: Task, seconds: float) -> None:
        metres = self._length(task.route)
        self._overall.add(seconds, metres)
        self._paces[task.agent].add(seconds, metres)
        self._timings[task.route][task.agent].add(seconds, 1)
        self._samples[task.agent].append((metres, seconds))
        self._towns[task.agent][self.routes[task.route].town] += 1
        self._sizes.clear()

    def pace(self, agent: str) -> float:
        return self._paces[agent].value() or self._stated.get(agent) or self._overall.value() or 1

    def size(self, route: str) -> float:
        if route not in self._sizes:
            timed = [timing.value() / self.pace(agent) for agent, timing in self._timings.get(route, {}).items()]
            self._sizes[route] = max(fmean(timed), 1) if timed else self._length(route)
        return self._sizes[route]

    def expected(self, task: Task) -> float:
        return self.size(task.route) * self.pace(task.agent)

    def overruns(self, agent: str) -> list[float]:
        """By how many seconds each of the agent's timed tasks took longer than its route's length predicts."""
        pace = self.pace(agent)
        return [seconds - pace * metres for metres, seconds in self._samples[agent]]

    def bounds(self, agent: str, tasks: Collection[Task], doubt: float) -> tuple[float, float]:
        """The least and the most seconds that these tasks of one agent take in all.

        Until the agent has been timed, its pace is assumed to be right within the factor `doubt`.
        """
        by_length = self.pace(agent) * sum(self.size(task.route) for task in tasks)
        if not self._samples[agent]:
            return by_length / doubt, by_length * doubt
        # Time may grow with a route's length, or be the same for all routes, as waiting dominates on short ones. A few
        # timings cannot show which holds. The range covers both cases.
        usual = fmean(metres for metres, _ in self._samples[agent])
        flat = self.pace(agent) * sum(self.size(task.route) if task.route in self._timings else usual for task in tasks)
        flat = min(max(flat, by_length / _MAX_ERROR), by_length * _MAX_ERROR)
        error = math.hypot(self._sampling_error(agent, tasks, usual * self.pace(agent)), self._town_error(agent, tasks))
        margin = math.exp(min(_SIGMAS * error, math.log(_MAX_ERROR)))
        return min(by_length, flat) / margin, max(by_length, flat) * margin

    def _sampling_error(self, agent: str, tasks: Collection[Task], mean: float) -> float:
        """The relative error from chance, in the tasks that were timed and in those that are left."""
        overruns = self.overruns(agent)
        timed = len(overruns)
        spread = math.hypot(*overruns) / math.sqrt(timed - 3) / mean if timed > 3 else _GUESSED_SPREAD  # Student's t
        return spread * math.sqrt(1 / timed + 1 / len(tasks))

    def _town_error(self, agent: str, tasks: Collection[Task]) -> float:
        """The relative error from having timed another mix of towns than that of the routes not yet timed."""
        timed = self._towns[agent]
        untimed = Counter(self.routes[task.route].town for task in tasks if task.route not in self._timings)
        scale = untimed.total() / timed.total()
        return (
            _TOWN_SPREAD * math.hypot(*(untimed[town] - scale * timed[town] for town in timed | untimed)) / len(tasks)
        )

    def _length(self, route: str) -> float:
        return max(self.routes[route].length, 1)


class _Place(NamedTuple):
    agent: str
    town: str


class _Entry(NamedTuple):
    turn: int
    failures: int
    minus_size: float
    arrival: int
    task: Task


class Queue:
    """Orders tasks by turn, and within a turn by expected time, longest first. Without `turns`, all share one turn."""

    def __init__(
        self, durations: Durations, tasks: Iterable[Task] = (), turns: Mapping[Step, int] | None = None
    ) -> None:
        self.durations = durations
        self._turns = turns or {}
        self._reached: Counter[str] = Counter()  # the latest turn that each agent has started
        # An entry in a heap is stale unless it is the one in `_entries`.
        self._heaps: defaultdict[_Place, list[_Entry]] = defaultdict(list)
        self._entries: dict[Task, _Entry] = {}
        self._on_route: defaultdict[str, dict[Task, None]] = defaultdict(dict)
        self._sizes: dict[str, float] = {}  # each route's size when its tasks were last put in order
        self._arrivals = count()
        for task in tasks:
            self.put(task)

    def tasks(self) -> list[Task]:
        return list(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, task: Task) -> bool:
        return task in self._entries

    def put(self, task: Task, failures: int = 0) -> None:
        turn = self._turn(task)
        self._enter(task, max(turn, self._reached[task.agent]) + RETRY_AFTER * failures if failures else turn, failures)

    def reorder(self, turns: Mapping[Step, int]) -> None:
        self._turns = turns
        self._reached.clear()
        for entry in list(self._entries.values()):
            self.put(entry.task, entry.failures)

    def _turn(self, task: Task) -> int:
        return self._turns.get((task.route, task.seed), 0)

    def _enter(self, task: Task, turn: int, failures: int) -> None:
        size = self._sizes.setdefault(task.route, self.durations.size(task.route))
        self._entries[task] = entry = _Entry(turn, failures, -size, next(self._arrivals), task)
        self._on_route[task.route][task] = None
        heapq.heappush(self._heaps[_Place(task.agent, self.durations.routes[task.route].town)], entry)

    def remove(self, task: Task) -> None:
        if self._entries.pop(task, None):
            del self._on_route[task.route][task]

    def measure(self, task: Task, seconds: float) -> None:
        self.durations.measure(task, seconds)
        size = self.durations.size(task.route)
        if not math.isclose(size, self._sizes.get(task.route, 0), rel_tol=_WORTH_REORDERING):
            self._sizes[task.route] = size
            for sibling in list(self._on_route[task.route]):
                self._enter(sibling, self._entries[sibling].turn, self._entries[sibling].failures)

    def take(self, after: Task | None = None) -> Task:
        self.hand_out(task := self.next(after))
        return task

    def hand_out(self, task: Task) -> None:
        self.remove(task)
        self._reached[task.agent] = max(self._reached[task.agent], self._turn(task))

    def least(self, key: Callable[[Task], Any]) -> Task:
        """The task with the least key. Among equal keys, the first in the queue."""
        return min(self._entries.values(), key=lambda entry: (key(entry.task), entry)).task

    def next(self, after: Task | None = None) -> Task:
        """The next task for a slot whose last one was `after`. The queue must not be empty."""
        heads = self._heads()
        due = _least(heads, lambda _, entry: entry.turn)
        if after and all(place.agent != after.agent for place in due):
            reach = min(entry.turn for entry in due.values()) + AGENT_LEAD
            own = {place: entry for place, entry in heads.items() if place.agent == after.agent and entry.turn <= reach}
            due = _least(own or due, lambda _, entry: entry.turn)
        expected = {place: -entry.minus_size * self.durations.pace(place.agent) for place, entry in due.items()}
        if after:
            town = self.durations.routes[after.route].town
            expected = _prefer(expected, lambda place: place.agent == after.agent, SAME_AGENT)
            expected = _prefer(expected, lambda place: place.town == town, SAME_TOWN)
        return heads[max(expected, key=expected.__getitem__)].task

    def _heads(self) -> dict[_Place, _Entry]:
        for heap in self._heaps.values():
            while heap and self._entries.get(heap[0].task) is not heap[0]:
                heapq.heappop(heap)
        return {place: heap[0] for place, heap in self._heaps.items() if heap}


def _least(heads: dict[_Place, _Entry], rank: Callable[[_Place, _Entry], Any]) -> dict[_Place, _Entry]:
    ranks = {place: rank(place, entry) for place, entry in heads.items()}
    least = min(ranks.values())
    return {place: heads[place] for place in heads if ranks[place] == least}


def _prefer(expected: dict[_Place, float], wanted: Callable[[_Place], bool], share: float) -> dict[_Place, float]:
    enough = share * max(expected.values())
    return {place: seconds for place, seconds in expected.items() if seconds >= enough and wanted(place)} or expected


def wall_seconds(attempt: Attempt) -> float:
    return max(attempt.ended.utc - attempt.started.utc, 0) if attempt.ended else 0


def counted_attempts(state: RunState) -> list[Attempt]:
    return [attempt for task in state.tasks if (attempt := state.counted(task))]


def measured_durations(state: RunState) -> Durations:
    durations = Durations(state.routes)
    for attempt in counted_attempts(state):
        durations.measure(attempt.task, wall_seconds(attempt))
    return durations


def time_left(
    durations: Durations,
    waiting: Collection[Task],
    running: Mapping[Task, float],
    slots: int,
    turns: Mapping[Step, int],
    doubts: Mapping[str, float] | None = None,
) -> tuple[float, float]:
    """The least and the most seconds until the last task ends. `running` has the seconds spent on each so far.

    `doubts` gives the factor by which each agent's stated pace may be wrong, in either direction.
    """
    by_agent = defaultdict(list)
    for task in (*waiting, *running):
        by_agent[task.agent].append(task)
    if not by_agent:
        return 0, 0
    busy = [max(durations.expected(task) - spent, 0.1 * spent) for task, spent in running.items()]
    busy += [0] * max(slots - len(busy), not busy)
    queued = sorted((turns.get((task.route, task.seed), 0), -durations.expected(task)) for task in waiting)
    expected = [-minus_seconds for _, minus_seconds in queued]
    share = _expected_makespan(expected, busy) / (sum(expected) + sum(map(durations.expected, running)))
    bounds = [
        durations.bounds(agent, tasks, (doubts or {}).get(agent, _MAX_ERROR)) for agent, tasks in by_agent.items()
    ]
    least, most = map(sum, zip(*bounds, strict=True))
    # The other slots idle while the last task overruns.
    overrun = max((seconds for agent in by_agent for seconds in durations.overruns(agent)), default=0)
    return share * least, share * most + max(overrun, 0) * (1 - 1 / len(busy))


def _expected_makespan(expected: list[float], busy: list[float]) -> float:
    """Each task in turn goes to the slot that is free first."""
    heapq.heapify(busy)
    for seconds in expected:
        heapq.heapreplace(busy, busy[0] + seconds)
    return max(busy)


def eta(state: RunState, now: float) -> tuple[float, float] | None:
    """The least and the most seconds that the run should still take, or None before any task has been timed."""
    if not any(map(state.counted, state.tasks)):
        return None
    running = {attempt.task: now - attempt.started.utc for attempt in state.running()}
    waiting = [task for task in state.open_tasks() if task not in running]
    return time_left(measured_durations(state), waiting, running, len(state.open_slots()), turns(state))
