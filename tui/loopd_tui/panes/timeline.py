"""What `loopd timeline` shows, kept up to date."""

import asyncio
import re
import time

from rich.console import RenderableType
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from loopd.journal.events import Event, RunStarted
from loopd.journal.state import Attempt, RunState
from loopd.results.failures.current import was_cut_off
from loopd.results.live import RunNow
from loopd.results.timeline import Timeline, build_timeline
from loopd.views.terminal.lanes import lanes_chart
from loopd.views.terminal.timeline import chronicle, findings_text, wait_totals
from loopd_tui.panes.pane import PAINT_SHARE, FilteredPane, Subject
from loopd_tui.widgets import Filter, Panel

_NUMBERED = re.compile(r"\b(slot|attempt)\s*(\d+)")


class TimelinePane(FilteredPane):
    """A long run takes a second to lay out. A thread does that, so that no alert has to wait."""

    _drawing = False
    _drawn: object = None
    _due = 0.0

    def compose(self) -> ComposeResult:
        yield Filter("slot 0, attempt 3, or lanes such as model")
        with VerticalScroll(classes="main"):
            yield Panel("What went wrong", id="findings")
            yield Panel("Lanes", id="lanes")
            yield Panel("Waits", id="wait-totals")

    def show(self, run: RunNow) -> None:
        # Redraw at once if the user changed something. Otherwise wait until the next redraw is due.
        if not self._drawing and (self._asked() != self._drawn or time.monotonic() >= self._due):
            self._drawing = True
            self._draw()

    def subject(self) -> Subject:
        return _subject(self.filter.value)

    def _asked(self) -> tuple[str, int, object]:
        replay = self.feed.replay
        width = self.query_one("#lanes").content_size.width
        return self.filter.value, width, replay and not replay.playing and (replay, replay.time)

    @work
    async def _draw(self) -> None:
        feed = self.feed
        while self._drawing:
            began, self._drawn = time.monotonic(), (asked := self._asked())
            now = feed.time if feed.live else None
            cut_off = {one.id: one for one in feed.state.attempts.values() if one.ended and was_cut_off(one)}
            contents = await asyncio.to_thread(
                _contents, feed.state.first_line, feed.events(), cut_off, now, *asked[:2]
            )
            for panel in self.query(Panel):
                panel.show(contents.get(panel.id or ""))
            self._due = began + (time.monotonic() - began) / PAINT_SHARE
            self._drawing = asked != self._asked()


def _subject(wanted: str) -> Subject:
    numbers = {name: int(number) for name, number in _NUMBERED.findall(wanted.casefold())}
    return Subject(numbers.get("slot"), numbers.get("attempt"))


def _contents(
    header: RunStarted, events: list[Event], cut_off: dict[int, Attempt], now: float | None, wanted: str, width: int
) -> dict[str, RenderableType]:
    """The contents of each panel, by its id. This runs in a thread, so it folds its own copy of the run's state."""
    state, attempt = RunState(header).fold(events), _subject(wanted).attempt
    if now is None:
        state.interrupt_open_attempts()
    state.attempts |= cut_off  # These copies include the data from the attempts' traces.
    if attempt is not None and attempt not in state.attempts:
        return {"lanes": Text(f"There is no attempt {attempt}.", "dim")}
    timeline = _narrowed(build_timeline(state, events, now), wanted)
    return {
        "findings": findings_text(timeline.findings) if timeline.findings else "",
        "lanes": lanes_chart(timeline, width),
        "wait-totals": wait_totals(timeline) if attempt is None else chronicle(timeline),
    }


def _narrowed(timeline: Timeline, wanted: str) -> Timeline:
    subject, words = _subject(wanted), re.findall(r"\w+", _NUMBERED.sub("", wanted.casefold()))
    if subject.attempt is not None:
        timeline = timeline.of_attempt(subject.attempt)
    lanes = [lane for lane in timeline.lanes if not words or lane.name.startswith(tuple(words))]
    lanes = [lane for lane in lanes if subject.slot in (None, lane.slot)]
    findings = [finding for finding in timeline.findings if subject.slot in (None, finding.slot)]
    return timeline.model_copy(update={"lanes": lanes, "findings": findings})
