"""What a slot is told about its next attempt."""

import re
from itertools import count
from pathlib import Path

from loopd.config.settings import Config
from loopd.daemon.leaks import Leaks
from loopd.daemon.timing_history import TimingHistory
from loopd.journal.facts import Task
from loopd.journal.state import RunState
from loopd.judge.machine_errors import MACHINE_ERRORS
from loopd.slot.attempt import Order

ATTEMPTS = "attempts"


class Orders:
    def __init__(self, config: Config, state: RunState, run_folder: Path, timings: TimingHistory, leaks: Leaks) -> None:
        self._agents = config.agents
        self._state = state
        self._timings = timings
        self._leaks = leaks
        # A log that was cut short knows fewer attempts than there are folders, and no folder is ever reused.
        stored = (int(match[0]) for path in (run_folder / ATTEMPTS).glob("*") if (match := re.match(r"\d+", path.name)))
        self._first_id = max(0, *state.attempts, *stored, 0) + 1
        self._ids = count(self._first_id)

    @property
    def any_given(self) -> bool:
        """By this daemon."""
        return self._first_id in self._state.attempts

    def next(self, task: Task, *, is_last: bool) -> Order:
        state, number = self._state, next(self._ids)
        label = re.sub(r"[^\w.-]+", "_", f"{task.agent:.40}-route{task.route:.40}-seed{task.seed}", flags=re.ASCII)
        return Order(
            attempt=number,
            task=task,
            folder=f"{ATTEMPTS}/{number:04}-{label}",
            wall_game=self._timings.wall_game(task.agent),
            cold=task.agent in self._leaks,
            new_model=any(one.ended and one.ended.cause in MACHINE_ERRORS for one in state.tasks[task]),
            in_process=task.agent in state.reached and not self._agents[task.agent].by_hand,
            baseline=state.baselines[task.agent],
            last=is_last,
        )
