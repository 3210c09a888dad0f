"""Picking attempts out of a run, as `why`, `void` and `accept` do, and tasks, as `skip` does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.errors import InputError, did_you_mean
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Task


@dataclass(frozen=True)
class Selection:
    """An attempt is picked if it fits every part that is given."""

    routes: Sequence[str] | None = None
    agents: Sequence[str] | None = None
    seeds: Sequence[int] | None = None
    slots: Sequence[int] | None = None
    attempts: Sequence[int] | None = None
    since: datetime | None = None
    until: datetime | None = None
    causes: Sequence[str] | None = None
    outcomes: Sequence[str] | None = None

    def pick(self, state: RunState) -> list[Attempt]:
        tasks = set(self.pick_tasks(state))
        _check("attempt", self.attempts, state.attempts)
        _check("cause", self.causes, {*Cause, *(one.ended.cause for one in state.attempts.values() if one.ended)})
        _check("outcome", self.outcomes, list(Outcome))
        return [attempt for attempt in state.attempts.values() if attempt.task in tasks and self._fits(attempt)]

    def pick_tasks(self, state: RunState) -> list[Task]:
        _check("route", self.routes, state.routes)
        _check("agent", self.agents, state.header.agents)
        _check("seed", self.seeds, state.header.seeds)
        wanted = self.agents, self.routes, self.seeds
        return [
            task
            for task in state.tasks
            if all(not some or part in some for part, some in zip(task, wanted, strict=True))
        ]

    def _fits(self, attempt: Attempt) -> bool:
        started, ended = attempt.started, attempt.ended
        parts = (
            (started.slot, self.slots),
            (attempt.id, self.attempts),
            (ended and ended.cause, self.causes),
            (attempt.outcome, self.outcomes),
        )
        return (
            all(not wanted or value in wanted for value, wanted in parts)
            and not (self.since and ended and ended.utc < self.since.timestamp())
            and not (self.until and started.utc > self.until.timestamp())
        )


def _check(what: str, wanted: Sequence[object] | None, known: Collection[object]) -> None:
    for value in wanted or ():
        if value not in known:
            hint = did_you_mean(str(value), map(str, known)) or " `loopd report` shows what the run contains."
            raise InputError(f"This run has no {what} {value!r}.{hint}")
