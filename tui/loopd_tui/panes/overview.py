"""The slots, the open waits, the scores so far, and what has happened lately."""

from itertools import islice

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll

from loopd.analysis.live import RunNow
from loopd.views.news import news
from loopd.views.overview import SLOT_HEADINGS, alert_line, scores_table, slot_cells, waits_table
from loopd_tui.panes.pane import Pane, Subject
from loopd_tui.widgets import Panel, Rows

MOST_ALERTS = 3


class OverviewPane(Pane):
    def compose(self) -> ComposeResult:
        self._slots: Rows[int] = Rows("Slots", SLOT_HEADINGS, id="slots")
        with VerticalScroll(can_focus=False):
            yield self._slots.add_class("main")
            with Container(id="figures"):
                yield Panel("Open waits", id="waits")
                yield Panel("Scores", id="scores")
            yield Panel("Alerts", id="alerts")
            yield Panel("Lately", id="news")

    def show(self, run: RunNow) -> None:
        self._slots.show({slot.slot: slot_cells(slot) for slot in run.slots})
        self._slots.border_subtitle = "enter follows the slot" if run.slots else "no daemon runs"
        waits = sorted(run.waits, key=lambda wait: (wait.left is None, wait.left))
        self.query_one("#waits", Panel).show(waits_table(waits) if waits else None, "Nobody is waiting.")
        self.query_one("#scores", Panel).show(scores_table(run))
        self.query_one("#alerts", Panel).show(self._alerts(run))
        self.query_one("#news", Panel).show(self._news(), "Nothing yet.")

    def subject(self) -> Subject:
        slot = self.feed.state.slots.get(-1 if self._slots.chosen is None else self._slots.chosen)
        return Subject(self._slots.chosen, slot.attempt.id if slot and slot.attempt else None)

    def on_data_table_row_selected(self) -> None:
        self.post_message(self.Opened(Subject(slot=self._slots.chosen)))

    def _alerts(self, run: RunNow) -> Text:
        lines = [alert_line(alert) for alert in reversed(run.alerts[-MOST_ALERTS:])]
        if older := len(run.alerts) - len(lines):
            lines.append(Text(f"And {older} older. `loopd status` lists all.", "dim"))
        return Text("\n").join(lines)

    def _news(self) -> Text:
        lines = filter(None, (news(event, self.feed.state) for event in reversed(self.feed.events())))
        return Text("\n", no_wrap=True, overflow="ellipsis").join(islice(lines, self.size.height))
