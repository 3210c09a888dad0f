"""A run's state, kept up with its log."""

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
        """Take in the events that have been added since the last call. Return those from the time `since` on."""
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
        """Add what only the traces know of the attempts that were cut off, and of the `running` ones if asked."""
        bring_up_to_date(self.state, run_folder(self.log), running)

    def now(self) -> RunNow:
        self.read_traces(running=False)
        return run_now(self.state, self.live, time.time(), lambda attempt: latest_ticks(self.folder(attempt)))

    def is_superseded(self) -> bool:
        """A run that was refused before its first attempt begins its log anew once its config is corrected."""
        return not self.state.attempts and LogReader(self.log).header != self.state.first_line

    def _is_live(self) -> bool:
        try:
            return is_live(self.log)
        except OSError as error:
            raise InputError(f"{self.log}: cannot read the log: {error.strerror}.") from error
