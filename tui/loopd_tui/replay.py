"""A run's state at any past time, and a clock that plays through it."""

from bisect import bisect_right
from itertools import accumulate

from loopd.journal import events as ev
from loopd.journal.state import RunState

SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 64, 256, 1024)


class Replay:
    """A replay begins paused at the end of the run. `final` is the run's state at that time."""

    def __init__(self, final: RunState, events: list[ev.Event]) -> None:
        self._final, self._events = final, events
        # Events are not strictly in time order, and a user's corrections can come days after the run.
        corrections = ev.AttemptVoided | ev.AttemptAccepted | ev.TasksSkipped | ev.TasksUnskipped
        times = (0 if isinstance(event, corrections) else event.utc for event in events)
        self.start, *self._times = accumulate(times, max, initial=final.header.utc)
        self.end = self.time = max(self._times, default=self.start)
        self.state = final
        self.position = len(events)
        """How many events are in `state`."""
        self.playing = False
        self.speed: float = 1

    @property
    def at_end(self) -> bool:
        return self.time >= self.end

    @property
    def live(self) -> bool:
        """Whether a daemon ran at this time."""
        if self.at_end:
            return False
        return self.state.daemon is None or not isinstance(self._events[self.position], ev.DaemonStarted)

    def seek(self, time: float) -> None:
        self.time = min(max(time, self.start), self.end)
        position = bisect_right(self._times, self.time)
        if self.at_end:
            self.state, self.playing = self._final, False
        else:
            if position < self.position:
                self.state, self.position = RunState(self._final.first_line), 0
            for event in self._events[self.position : position]:
                self.state.apply(event)
        self.position = position

    def advance(self, seconds: float) -> None:
        """Let wall time pass. The time between two daemons is skipped."""
        if self.playing:
            self.seek(self.time + seconds * self.speed if self.live else self._times[self.position])

    def toggle(self) -> None:
        if self.at_end:
            self.seek(self.start)
        self.playing = not (self.playing or self.at_end)

    def change_speed(self, steps: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + steps, 0), len(SPEEDS) - 1)]
