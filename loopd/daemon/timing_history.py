"""How long each agent's attempts have taken, and so what to expect of its next."""

import math
import statistics
from collections import defaultdict, deque

from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.formats.rules import load_rules
from loopd.journal.state import Attempt, RunState
from loopd.judge.driver import learned_range
from loopd.schedule import wall_seconds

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
        # Nobody saw the end of an attempt whose daemon was lost.
        if ended and ended.cause != Cause.DAEMON_LOST and attempt.outcome not in (Outcome.INFRA_FAULT, Outcome.VOID):
            self._longest[agent] = max(self._longest.get(agent, 0), wall_seconds(attempt))
            if attempt.driver.verdict == "verified" and attempt.driver.wall_game:
                self._ratios[agent].append(attempt.driver.wall_game)

    def wall_game(self, agent: str) -> tuple[float, float] | None:
        return self._agents[agent].wall_game or learned_range(list(self._ratios[agent]))

    def most_seconds(self, agent: str, expected: float) -> float:
        """A generous bound on a task's time. It allows for a car that gets blocked at the very end of its route."""
        if agent not in self._longest:
            return math.inf
        ratios = self._ratios[agent] or self._agents[agent].wall_game or [0]
        return max(self._longest[agent], expected + self._blocked_seconds * statistics.median(ratios))
