"""Logs the output of a user's program, and recognises the lines that mark a wait or a fallback."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import Literal, NoReturn

from loopd.config.command import Window, matches
from loopd.config.runner import RunnerSettings
from loopd.journal.events import WaitBegan, WaitEnded
from loopd.journal.facts import ProgramPrinted, note_of
from loopd.journal.values import Role
from loopd.process.capped_output import CappedOutput
from loopd.process.event_sink import EventSink, wait_id
from loopd.text import count, without_colours

FIRST_LINES = 100
THEN_EVERY = 10.0
"""After a process's first lines in an attempt, one line is logged in this many seconds.

Lines that mark a wait or a fallback are logged too, up to MOST_MARKS.
"""
MOST_MARKS = 100
SHOWN_CHARACTERS = 300
LONGEST_LINE = 2**14
LOOK_EVERY = 0.02
MEETING = ("connect", "load")
"""The executor's waits that must succeed before its model can drive."""

_LINE_END = re.compile(rb"[\r\n]")


class ProgramOutput:
    """Reads one process's output file for one attempt. The process writes to the file, so it never waits for loopd."""

    def __init__(
        self,
        role: Role,
        file: CappedOutput,
        start: int,
        settings: RunnerSettings,
        events: EventSink,
        on_fallback: Callable[[str], None],
    ) -> None:
        self._read_to = start
        self.given_up: dict[str, str] = {}
        """The waits that timed out and have not succeeded since, each with the line that reported the timeout."""
        self._role, self._file, self._events = role, file, events
        self._other: Role = "child" if role == "model" else "model"
        self._windows = {what: window for what, window in settings.waits if (what == "redial") == (role == "model")}
        self._fallback, self._on_fallback = settings.fallback, on_fallback
        self._open: dict[str, str] = {}
        self._unended = b""
        self._lines = self._marks = self._left_out = 0
        self._logged_at = 0.0

    async def follow(self) -> NoReturn:
        while True:
            await self._catch_up()
            await asyncio.sleep(LOOK_EVERY)

    def set_off(self) -> None:
        """Call this when the car starts to drive. It ends each wait that has no `ends` pattern."""
        for what, window in self._windows.items():
            if not window.ends:
                self._end(what, "done", "the car started to drive")

    async def close(self, driven: bool) -> None:
        """Read the rest, and end the waits that are still open."""
        await self._catch_up()
        self._take(self._unended)
        for what in list(self._open):
            unmet = what in MEETING and bool(self._windows[what].ends)
            self._end(what, "done" if driven and not unmet else "failed", "the attempt ended")
            if driven and unmet:
                text = (
                    f"The car drove, but the executor never printed runner.waits.{what}.ends. "
                    "Check that the executor connected to its model"
                )
                self._events.note("observer", text, "warning")
        if self._left_out:
            self._log(
                f"left out: {count(self._left_out, 'line')} of {self._file.path.name}. The log keeps the first "
                f"{FIRST_LINES} lines, and then one line every {THEN_EVERY:g} s"
            )

    async def _catch_up(self) -> None:
        end = await asyncio.to_thread(self._file.end)
        while self._read_to < end:
            chunk, self._read_to = await asyncio.to_thread(self._file.read, self._read_to, 4 * LONGEST_LINE)
            if not chunk:
                return
            *lines, self._unended = _LINE_END.split(self._unended[-LONGEST_LINE:] + chunk)
            for line in lines:
                self._take(line)

    def _take(self, raw: bytes) -> None:
        line = without_colours(raw.decode(errors="replace")).strip()
        if not line:
            return
        shown = line[:SHOWN_CHARACTERS]
        self._lines += 1
        if fell_back := matches(self._fallback, line):
            self._on_fallback(f'the {"model" if self._role == "model" else "executor"} printed "{shown}"')
        marks = [self._mark(what, window, line) for what, window in self._windows.items()]
        marked = (fell_back or any(marks)) and self._marks < MOST_MARKS
        self._marks += marked
        if marked or self._lines <= FIRST_LINES or time.monotonic() - self._logged_at >= THEN_EVERY:
            self._log(shown)
        else:
            self._left_out += 1

    def _mark(self, what: str, window: Window, line: str) -> bool:
        if matches(window.gives_up, line):
            self.given_up[what] = line[:SHOWN_CHARACTERS]
            self._begin(what, window, ago=window.seconds or 0)
            self._end(what, "gave_up", self.given_up[what])
        elif matches(window.ends, line):
            self.given_up.pop(what, None)
            self._end(what, "done")
        elif matches(window.begins, line):
            self._begin(what, window)
        else:
            return False
        return True

    def _begin(self, what: str, window: Window, ago: float = 0) -> None:
        """Begin a wait unless it is already open. A program may print the same line for each retry within one wait."""
        if what not in self._open and self._marks < MOST_MARKS:
            wait = self._open[what] = wait_id()
            clocks = {"utc": time.time() - ago, "mono": time.monotonic() - ago}
            began = WaitBegan(wait=wait, what=what, on=self._other, budget=window.seconds)
            self._events.emit(began.model_copy(update=clocks), self._role)

    def _end(self, what: str, how: Literal["done", "gave_up", "failed"], detail: str = "") -> None:
        if what in self._open:
            self._events.emit(
                WaitEnded(wait=self._open.pop(what), how=how, detail=detail, cut_off=how == "failed"), self._role
            )

    def _log(self, text: str) -> None:
        self._logged_at = time.monotonic()
        self._events.emit(note_of(ProgramPrinted(), text), self._role)
