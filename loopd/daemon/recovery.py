"""When to stop trying: a task, a slot, or all of an agent's tasks. Each `start` counts anew."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from loopd.config.settings import Recovery
from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.journal.events import AttemptEnded
from loopd.journal.facts import Task
from loopd.text import count

# A simulator that fails to come up this often in a row will not come up.
LAUNCHES = 3


class FailedAttempt(NamedTuple):
    task: Task
    slot: int
    cause: str


class Failures:
    def __init__(self, limits: Recovery) -> None:
        self._limits = limits
        self._by_task: defaultdict[Task, list[AttemptEnded]] = defaultdict(list)
        # Failures in a row.
        self._by_agent: defaultdict[str, list[FailedAttempt]] = defaultdict(list)
        self._by_slot: defaultdict[int, list[FailedAttempt]] = defaultdict(list)
        self._launches: Counter[int] = Counter()
        self._have_driven: set[str] = set()

    def enter(self, task: Task, slot: int, ended: AttemptEnded, *, routes_own: bool = False) -> None:
        """A failure that is known to be the route's own says nothing of the slot, or of the agent's other tasks."""
        self._launches[slot] = 0
        if ended.cause in (Cause.REACHED, Cause.MODEL_CHANGED):  # Neither says anything of the task or the slot.
            return
        if ended.outcome is Outcome.INTERRUPTED:
            if ended.cause == Cause.OUTLASTED_JOB:
                self._by_task[task].append(ended)
            return
        if not ended.outcome.counts:
            self._by_task[task].append(ended)
        if ended.outcome.counts:
            self._have_driven.add(task.agent)
            self._by_agent[task.agent].clear()
            self._by_slot[slot].clear()
        elif not routes_own:
            self._by_agent[task.agent].append(FailedAttempt(task, slot, ended.cause))
            self._by_slot[slot].append(FailedAttempt(task, slot, ended.cause))

    def failures(self, task: Task) -> int:
        return len(self._by_task.get(task, ()))

    def failing_routes(self, slot: int) -> set[str]:
        return {failure.task.route for failure in self._by_slot[slot]}

    def reason_to_set_aside(self, task: Task) -> str | None:
        failures = self._by_task.get(task, [])
        if not failures:
            return None
        *earlier, last = failures
        if last.outcome is not Outcome.INFRA_FAULT and any(other.cause == last.cause for other in earlier):
            return f"{last.outcome} twice for the same cause, {last}"
        if (failed := sum(ended.outcome is not Outcome.INTERRUPTED for ended in failures)) >= self._limits.attempts:
            return f"{count(failed, 'attempt')} failed, the last with {last}"
        return None

    def failing_agents(self, slot: int) -> set[str]:
        """The agents that this slot should leave to other slots. If they fail there too, the slot is not to blame."""
        streaks = Counter(failure.task.agent for failure in self._by_slot[slot])
        return {agent for agent, length in streaks.items() if length >= self._limits.halt_after}

    def always_fails(self, agent: str, slots_at_work: Collection[int], open_slots: int) -> bool:
        """Whether all of the agent's attempts fail alike. One bad route or one bad slot is not that."""
        enough = self._limits.halt_after
        streak = self._by_agent[agent]
        alike = [failure for failure in streak if failure.cause == streak[-1].cause]
        routes = {failure.task.route for failure in alike}
        slots = {failure.slot for failure in alike}
        return (
            len(alike) >= enough
            and len(routes) >= (enough if agent in self._have_driven else min(enough, 2))
            and len(slots) >= min(open_slots, 2)
            and slots >= set(slots_at_work)
        )

    def clear_slots_of(self, agent: str) -> None:
        """The agent was to blame, so its failures no longer count against any slot."""
        for streak in self._by_slot.values():
            streak[:] = [failure for failure in streak if failure.task.agent != agent]

    def is_broken(self, slot: int) -> bool:
        return len(self.failing_routes(slot)) >= self._limits.retire_after

    def launch_failed(self, slot: int) -> bool:
        """Enter the failure, and say whether it was the slot's last chance."""
        self._launches[slot] += 1
        return self._launches[slot] >= max(LAUNCHES, self._limits.attempts)
