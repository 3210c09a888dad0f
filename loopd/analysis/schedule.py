"""The order in which tasks are driven, and how long they will take. The daemon and every estimate use this code."""

import heapq
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import count

from loopd.journal.facts import PlannedRoute, Task
from loopd.journal.state import Attempt, RunState

# A slot stays with its agent, or its town, while the longest task there is this share of the longest of all.
SAME_AGENT = 0.5
SAME_TOWN = 0.9

_SIGMAS = 2.5  # a little over the usual 2, as a few stuck routes take much of a run's time
_GUESSED_SPREAD = 0.4  # of one task's time, as a share of the mean, until three have been timed
_FURTHEST = 3  # how many times off, either way, a guess without evidence is taken to be


@dataclass(slots=True)
class _Rate:
    amount: float = 0
    per: float = 0

    def add(self, amount: float, per: float) -> None:
        self.amount += amount
        self.per += per

    def value(self, default: float) -> float:
        return self.amount / self.per if self.amount and self.per else default


class Durations:
    """Expected wall seconds: a route's size times an agent's pace. Size is length, until the route has been timed."""

    def __init__(self, routes: Mapping[str, PlannedRoute], paces: Mapping[str, float] | None = None) -> None:
        """`paces` are seconds per metre, for agents that have not been timed yet."""
        self.routes = routes
        self._stated = paces or {}
        self._overall = _Rate()
        self._samples: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)  # metres and seconds
        self._paces: defaultdict[str, _Rate] = defaultdict(_Rate)
        self._timings: defaultdict[str, defaultdict[str, _Rate]] = defaultdict(lambda: defaultdict(_Rate))

    def measure(self, task: Task, seconds: float) -> None:
        for rate in (self._overall, self._paces[task.agent]):
            rate.add(seconds, self._length(task.route))
        self._timings[task.route][task.agent].add(seconds, 1)
        self._samples[task.agent].append((self._length(task.route), seconds))

    def pace(self, agent: str) -> float:
        return self._paces[agent].value(self._stated.get(agent) or self._overall.value(1))

    def size(self, route: str) -> float:
        timings = self._timings.get(route)
        if not timings:
            return self._length(route)
        return statistics.fmean(timing.value(0) / self.pace(agent) for agent, timing in timings.items())

    def expected(self, task: Task) -> float:
        return self.size(task.route) * self.pace(task.agent)

    def overruns(self, agent: str) -> list[float]:
        """By how many seconds each of its timed tasks exceeded what its length predicts."""
        pace = self.pace(agent)
        return [seconds - pace * metres for metres, seconds in self._samples[agent]]

    def bounds(self, agent: str, tasks: Collection[Task], doubt: float) -> tuple[float, float]:
        """The least and the most that these tasks of one agent take in all. `doubt` serves until it has been timed."""
        by_length = sum(map(self.expected, tasks))
        samples = self._samples[agent]
        if not samples:
            return by_length / doubt, by_length * doubt
        metres, seconds = map(statistics.fmean, zip(*samples, strict=True))
        # On short routes, waiting outweighs driving, and length may not matter at all. The longest are timed first,
        # so their times cannot tell: the range covers both.
        flat = sum(
            self.expected(task) if self._timings.get(task.route) else metres * self.pace(agent) for task in tasks
        )
        flat = min(max(flat, by_length / _FURTHEST), by_length * _FURTHEST)
        spread = statistics.stdev(self.overruns(agent)) / seconds if len(samples) > 2 and seconds else _GUESSED_SPREAD
        # The mean pace is uncertain, and so is the luck of the tasks that are left.
        margin = min(math.exp(_SIGMAS * spread * math.sqrt(1 / len(samples) + 1 / len(tasks))), _FURTHEST)
        return min(by_length, flat) / margin, max(by_length, flat) * margin

    def _length(self, route: str) -> float:
        return max(self.routes[route].length, 1)


class Queue:
    """The longest expected task first, and tasks that have failed last."""

    def __init__(self, durations: Durations, tasks: Iterable[Task] = ()) -> None:
        self.durations = durations
        # One heap for each agent and town. An entry is stale unless it is the one in `_entries`.
        self._heaps: defaultdict[tuple[str, str], list[tuple[int, float, int, Task]]] = defaultdict(list)
        self._entries: defaultdict[str, dict[Task, tuple[int, float, int, Task]]] = defaultdict(dict)
        self._arrivals = count()
        for task in tasks:
            self.put(task)

    def tasks(self) -> list[Task]:
        return [task for entries in self._entries.values() for task in entries]

    def __bool__(self) -> bool:
        return bool(self._heads())

    def put(self, task: Task, failures: int = 0) -> None:
        entry = (failures, -self.durations.size(task.route), next(self._arrivals), task)
        self._entries[task.route][task] = entry
        heapq.heappush(self._heaps[task.agent, self._town(task)], entry)

    def remove(self, task: Task) -> None:
        self._entries[task.route].pop(task, None)

    def measure(self, task: Task, seconds: float) -> None:
        self.durations.measure(task, seconds)
        for failures, _, _, sibling in list(self._entries[task.route].values()):
            self.put(sibling, failures)

    def take(self, after: Task | None = None, avoid_towns: Collection[str] = ()) -> Task:
        """The next task for a slot whose last one was `after`. The queue must not be empty."""
        ranks = {task: (failures, self._town(task) in avoid_towns) for failures, task in self._heads()}
        first_rank = min(ranks.values())
        expected = {task: self.durations.expected(task) for task, rank in ranks.items() if rank == first_rank}
        if after:
            expected = _prefer(expected, lambda task: task.agent == after.agent, SAME_AGENT)
            expected = _prefer(expected, lambda task: self._town(task) == self._town(after), SAME_TOWN)
        task = max(expected, key=expected.__getitem__)
        self.remove(task)
        return task

    def _heads(self) -> list[tuple[int, Task]]:
        for heap in self._heaps.values():
            while heap and self._entries[heap[0][-1].route].get(heap[0][-1]) is not heap[0]:
                heapq.heappop(heap)
        return [(heap[0][0], heap[0][-1]) for heap in self._heaps.values() if heap]

    def _town(self, task: Task) -> str:
        return self.durations.routes[task.route].town


def _prefer(expected: dict[Task, float], wanted: Callable[[Task], bool], share: float) -> dict[Task, float]:
    enough = share * max(expected.values())
    return {task: seconds for task, seconds in expected.items() if wanted(task) and seconds >= enough} or expected


def makespan(queue: Queue, busy: Iterable[float], seconds: Callable[[Task], float], *, learn: bool = False) -> float:
    """Empty the queue on a simulated clock. There is a slot for each entry of `busy`, free after that long."""
    slots: list[tuple[float, int, Task | None]] = [(free, number, None) for number, free in enumerate(busy)]
    heapq.heapify(slots)
    while queue:
        free, number, last = slots[0]
        if last and learn:
            queue.measure(last, seconds(last))
        task = queue.take(last)
        heapq.heapreplace(slots, (free + seconds(task), number, task))
    return max(slots)[0]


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
    doubts: Mapping[str, float] | None = None,
) -> tuple[float, float]:
    """The least and the most seconds until the last task ends. `running` has the seconds spent on each so far.

    `doubts` says how many times off, either way, an agent's stated pace may be.
    """
    by_agent = defaultdict(list)
    for task in (*waiting, *running):
        by_agent[task.agent].append(task)
    if not by_agent:
        return 0, 0
    busy = [max(durations.expected(task) - spent, 0.1 * spent) for task, spent in running.items()]
    busy += [0] * max(slots - len(busy), not busy)
    share = makespan(Queue(durations, waiting), busy, durations.expected) / sum(
        durations.expected(task) for tasks in by_agent.values() for task in tasks
    )
    bounds = [durations.bounds(agent, tasks, (doubts or {}).get(agent, _FURTHEST)) for agent, tasks in by_agent.items()]
    least, most = map(sum, zip(*bounds, strict=True))
    # The other slots idle while the last task overruns.
    overrun = max((seconds for agent in by_agent for seconds in durations.overruns(agent)), default=0)
    return share * least, share * most + max(overrun, 0) * (1 - 1 / len(busy))


def eta(state: RunState, now: float) -> tuple[float, float] | None:
    """The least and the most seconds that the run should still take, or None before any task has been timed."""
    if not counted_attempts(state):
        return None
    running = {attempt.task: now - attempt.started.utc for attempt in state.running()}
    waiting = [task for task in state.missing() if task not in running and task not in state.set_aside]
    open_slots = sum(slot.changed is not None and slot.changed.state == "open" for slot in state.slots.values())
    return time_left(measured_durations(state), waiting, running, open_slots)
