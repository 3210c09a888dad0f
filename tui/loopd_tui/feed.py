"""What the console shows: the run as it is while a daemon holds its log, and a replay when none does."""

import math
import os
import time
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from rich.text import Text

from loopd.contract.lines import Tick
from loopd.contract.profile import PROFILE
from loopd.contract.speech import Words
from loopd.errors import InputError
from loopd.journal.events import Event
from loopd.journal.state import Attempt, RunState
from loopd.journal.trace import latest_ticks
from loopd.results.failures.current import up_to_date
from loopd.results.live import RunNow, run_now
from loopd.results.live.followed import FollowedRun
from loopd.results.profiles import costs_so_far
from loopd.results.speech import words_of
from loopd.views.names import short_names
from loopd.views.terminal.step_costs import in_lines
from loopd_tui.places import Places, read_places
from loopd_tui.replay import Replay

_PLOTTED_BYTES = 2**18
_NAME_WIDTH = 18


@lru_cache(1)
def _cut_names(names: tuple[str, ...]) -> dict[str, str]:
    """The short form of each long name. The longest names come first, because one name can contain another."""
    short = short_names(names, _NAME_WIDTH)
    return {name: short[name] for name in sorted(names, key=len, reverse=True) if short[name] != name}


class Feed:
    def __init__(self, log: Path, clock: Callable[[], float] = time.time) -> None:
        self.followed = FollowedRun(log)
        self.replay: Replay | None = None
        self._events: list[Event] = []
        self._places: tuple[object, Places] | None = None
        self._step_lines: tuple[object, list[str]] | None = None
        self._clock = clock
        self._polled = clock()
        self.poll()

    def poll(self) -> None:
        if self.followed.is_superseded():
            self.followed, self._events, self.replay = FollowedRun(self.followed.log), [], None
        added = self.followed.poll()
        self._events += added
        if added or not (self.followed.live or self.replay):
            self.followed.read_traces(running=False)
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

    def latest_attempt(self, slot: int | None) -> Attempt | None:
        """The latest attempt on this slot, or on any slot if `slot` is None."""
        newest_first = reversed(self.state.attempts.values())
        return next((attempt for attempt in newest_first if slot in (None, attempt.started.slot)), None)

    def current(self, attempt: Attempt) -> Attempt:
        """The attempt, with its driver verdict and its stalls as they are at the time that is shown."""
        if attempt.ended and not self._until():
            return attempt
        return up_to_date(attempt, self.followed.folder(attempt), self._until() or math.inf)

    def shortened(self, text: Text) -> Text:
        """The text with the agents' long names shortened, in a way that still tells them apart."""
        for name, short in _cut_names(tuple(self.state.header.agents)).items():
            if (start := text.plain.find(name)) >= 0:
                text = text[:start] + short + text[start + len(name) :]
        return text

    def places(self, attempt: Attempt) -> Places:
        """The attempt's plan and infractions. They are read again only when they may have changed."""
        folder = self.followed.folder(attempt)
        version = folder, len(attempt.infractions), attempt.ended is None
        if self._places is None or self._places[0] != version or not self._places[1].plan.points:
            self._places = version, read_places(attempt, self.state.routes[attempt.task.route], folder)
        return self._places[1]

    def step_lines(self, attempt: Attempt) -> list[str]:
        """Where the agent's step spends its time. The profile is read again only when it has changed."""
        folder = self.followed.folder(attempt)
        version = folder, attempt.ended is None, os.path.exists(folder / PROFILE) and os.path.getmtime(folder / PROFILE)
        if self._step_lines is None or self._step_lines[0] != version:
            try:
                costs = costs_so_far(attempt, folder)
                self._step_lines = version, in_lines(costs, most=3) if costs else []
            except InputError as error:
                self._step_lines = version, [str(error)]
        return self._step_lines[1]

    def ticks_to_plot(self, attempt: Attempt) -> list[Tick]:
        return latest_ticks(self.followed.folder(attempt), self._until(), _PLOTTED_BYTES)

    def words(self, attempt: Attempt, ticks: list[Tick]) -> Sequence[Words]:
        """The agent's text up to the time that is shown, which is the time of the last tick in `ticks`."""
        said = words_of(attempt, self.followed.folder(attempt), ticks)
        return (
            said[: bisect(said, ticks[-1].tick if ticks else 0, key=lambda words: words.tick)]
            if self._until()
            else said
        )

    def _recent_ticks(self, attempt: Attempt) -> list[Tick]:
        return latest_ticks(self.followed.folder(attempt), self._until())

    def _until(self) -> float | None:
        return self.replay.time if self.replay and not self.replay.at_end else None
