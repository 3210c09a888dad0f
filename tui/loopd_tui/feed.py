"""What the console shows: the run as it is while a daemon holds its log, and a replay when none does."""

import time
from collections.abc import Callable
from pathlib import Path

from loopd.analysis.live import RunNow, run_now
from loopd.analysis.timeline.whole import Timeline, build_timeline
from loopd.journal.events import Event
from loopd.journal.state import Attempt, RunState
from loopd.journal.trace import Tick, latest_ticks
from loopd.views.followed import FollowedRun
from loopd_tui.replay import Replay

_PLOTTED_BYTES = 2**18


class Feed:
    def __init__(self, log: Path, clock: Callable[[], float] = time.time) -> None:
        self.followed = FollowedRun(log)
        self.replay: Replay | None = None
        self._events: list[Event] = []
        self._clock = clock
        self._polled = clock()
        self.poll()

    def poll(self) -> None:
        added = self.followed.poll()
        self._events += added
        before, self._polled = self._polled, self._clock()
        if self.followed.live:
            self.replay = None
        elif added or self.replay is None:
            self.replay = Replay(self.followed.state, self._events)
        else:
            self.replay.advance(self._polled - before)

    @property
    def state(self) -> RunState:
        return self.replay.state if self.replay else self.followed.state

    @property
    def live(self) -> bool:
        """Whether a daemon runs at the time that is shown."""
        return self.replay.live if self.replay else True

    @property
    def time(self) -> float:
        return self.replay.time if self.replay else self._polled

    @property
    def position(self) -> int:
        """How many events are in `state`."""
        return self.replay.position if self.replay else len(self._events)

    def events(self) -> list[Event]:
        return self._events[: self.position]

    def now(self) -> RunNow:
        return run_now(self.state, self.live, self.time, self._recent_ticks)

    def timeline(self) -> Timeline:
        return build_timeline(self.state, self.events(), self.time if self.live else None)

    def ticks_to_plot(self, attempt: Attempt) -> list[Tick]:
        return latest_ticks(self.followed.folder(attempt), self._until(), _PLOTTED_BYTES)

    def _recent_ticks(self, attempt: Attempt) -> list[Tick]:
        return latest_ticks(self.followed.folder(attempt), self._until())

    def _until(self) -> float | None:
        return self.replay.time if self.replay and not self.replay.at_end else None
