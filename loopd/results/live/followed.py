"""A run's state, kept up to date as its log grows."""

import time
from pathlib import Path

from loopd.errors import InputError
from loopd.journal.events import Event
from loopd.journal.facts import Depth
from loopd.journal.reader import LogReader, is_live, run_folder
from loopd.journal.state import Attempt, RunState
from loopd.journal.trace import latest_ticks
from loopd.results.failures.current import bring_up_to_date
from loopd.results.live import RunNow, run_now


class FollowedRun:
    def __init__(self, log: Path, depth: Depth = Depth.WHOLE) -> None:
        self.log = log
        self.reader = LogReader(log)
        self.state = RunState(self.reader.header, depth)
        self.live = False

    def poll(self, since: float | None = 0) -> list[Event]:
        """Apply the events that were added since the last call. Return those from the time `since` on."""
        # Check before and after the read. Otherwise a daemon that stops or starts during it would look lost.
        was_live = self._is_live()
        events = []
        for event in self.reader.read(skim_for=self.state if since is None else None):
            self.state.apply(event)
            if since is not None and event.utc >= since:
                events.append(event)
        self.live = was_live or self._is_live()
        if not self.live:
            self.state.interrupt_open_attempts()
        return events

    def folder(self, attempt: Attempt) -> Path:
        return run_folder(self.log) / attempt.started.folder

    def read_traces(self, running: bool) -> None:
        """Update the attempts that were cut off from their traces. With `running`, update the running attempts too."""
        bring_up_to_date(self.state, run_folder(self.log), running)

    def now(self) -> RunNow:
        self.read_traces(running=False)
        return run_now(self.state, self.live, time.time(), lambda attempt: latest_ticks(self.folder(attempt)))

    def is_superseded(self) -> bool:
        """Whether the log was replaced, as when a run that was refused before any attempt is started again."""
        return not self.state.attempts and LogReader(self.log).header != self.state.first_line

    def _is_live(self) -> bool:
        try:
            return is_live(self.log)
        except OSError as error:
            raise InputError(f"{self.log}: cannot read the log: {error.strerror}.") from error
