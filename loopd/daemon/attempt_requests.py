"""Builds the request for a slot's next attempt, and estimates how long that attempt may take."""

import math
import re
import statistics
from collections import defaultdict, deque
from itertools import count
from pathlib import Path

from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.formats.rules import load_rules
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Task
from loopd.judge.driver import learned_range
from loopd.judge.machine_errors import MACHINE_ERRORS
from loopd.schedule import wall_seconds
from loopd.slot.interface import AttemptRequest

ATTEMPTS = "attempts"
_RATIOS_KEPT = 200


class TimingHistory:
    def __init__(self, config: Config, state: RunState) -> None:
        self._agents = config.agents
        self._blocked_seconds = load_rules(state.header.rules).criteria["blocked"]["seconds"]
        self._ratios: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_RATIOS_KEPT))
        self._longest: dict[str, float] = {}
        for attempt in state.attempts.values():
            self.learn(attempt)

    def learn(self, attempt: Attempt) -> None:
        agent, ended = attempt.task.agent, attempt.ended
        # If the daemon was lost during an attempt, the attempt's real duration is unknown.
        if ended and ended.cause != Cause.DAEMON_LOST and attempt.outcome not in (Outcome.INFRA_FAULT, Outcome.VOID):
            self._longest[agent] = max(self._longest.get(agent, 0), wall_seconds(attempt))
            if attempt.driver.verdict == "verified" and attempt.driver.wall_game:
                self._ratios[agent].append(attempt.driver.wall_game)

    def wall_game(self, agent: str) -> tuple[float, float] | None:
        return self._agents[agent].wall_game or learned_range(list(self._ratios[agent]))

    def most_seconds(self, agent: str, expected: float) -> float:
        """A generous upper bound on a task's wall time.

        It allows for a car that gets blocked at the end of its route.
        """
        if agent not in self._longest:
            return math.inf
        ratios = self._ratios[agent] or self._agents[agent].wall_game or [0]
        return max(self._longest[agent], expected + self._blocked_seconds * statistics.median(ratios))


class AttemptRequests:
    def __init__(self, config: Config, state: RunState, run_folder: Path, timings: TimingHistory) -> None:
        self._agents = config.agents
        self._state = state
        self._timings = timings
        # A truncated log may list fewer attempts than there are folders, and a folder must never be reused.
        stored = (int(match[0]) for path in (run_folder / ATTEMPTS).glob("*") if (match := re.match(r"\d+", path.name)))
        self._first_id = max(0, *state.attempts, *stored, 0) + 1
        self._ids = count(self._first_id)

    @property
    def any_given(self) -> bool:
        """Whether this daemon has started any attempt."""
        return self._first_id in self._state.attempts

    def next(self, task: Task, *, is_last: bool) -> AttemptRequest:
        state, number = self._state, next(self._ids)
        label = re.sub(r"[^\w.-]+", "_", f"{task.agent:.40}-route{task.route:.40}-seed{task.seed}", flags=re.ASCII)
        return AttemptRequest(
            attempt=number,
            task=task,
            folder=f"{ATTEMPTS}/{number:04}-{label}",
            wall_game=self._timings.wall_game(task.agent),
            cold=bool(state.reuse[task.agent].failed_after),
            new_model=any(one.ended and one.ended.cause in MACHINE_ERRORS for one in state.tasks[task]),
            in_process_because=None if self._agents[task.agent].by_hand else state.reached.get(task.agent),
            baseline=state.baselines[task.agent],
            last=is_last,
        )
