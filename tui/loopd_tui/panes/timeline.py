"""What `loopd timeline` shows, kept up to date."""

import re
from dataclasses import replace

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from loopd.analysis.live import RunNow
from loopd.analysis.timeline.whole import Timeline
from loopd.views.lanes import LanesChart
from loopd.views.timeline import chronicle, findings_text, wait_totals
from loopd_tui.panes.pane import FilteredPane, Subject
from loopd_tui.widgets import Filter, Panel

_NUMBERED = re.compile(r"\b(slot|attempt)\s*(\d+)")


class TimelinePane(FilteredPane):
    def compose(self) -> ComposeResult:
        yield Filter("slot 0, attempt 3, or lanes such as model")
        with VerticalScroll(classes="main"):
            yield Panel("Lanes", id="lanes")
            yield Panel("What went wrong", id="findings")
            yield Panel("Waits", id="wait-totals")

    def show(self, run: RunNow) -> None:
        attempt = self.subject().attempt
        contents: dict[str, RenderableType] = {"lanes": Text(f"There is no attempt {attempt}.", "dim")}
        if attempt is None or attempt in self.feed.state.attempts:
            timeline = self._narrowed(self.feed.timeline())
            contents["lanes"] = LanesChart(timeline)
            contents["wait-totals"] = wait_totals(timeline) if attempt is None else chronicle(timeline)
            if timeline.findings:
                contents["findings"] = findings_text(timeline.findings)
        for panel in self.query(Panel):
            panel.show(contents.get(panel.id or ""))

    def subject(self) -> Subject:
        return Subject(**{name: int(number) for name, number in _NUMBERED.findall(self.filter.value.casefold())})

    def _narrowed(self, timeline: Timeline) -> Timeline:
        subject, words = self.subject(), re.findall(r"\w+", _NUMBERED.sub("", self.filter.value.casefold()))
        if subject.attempt is not None:
            timeline = timeline.of_attempt(subject.attempt)
        lanes = [lane for lane in timeline.lanes if not words or lane.name.startswith(tuple(words))]
        return replace(
            timeline,
            lanes=[lane for lane in lanes if subject.slot in (None, lane.slot)],
            findings=[finding for finding in timeline.findings if subject.slot in (None, finding.slot)],
        )
