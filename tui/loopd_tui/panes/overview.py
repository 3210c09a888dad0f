"""The slots, the open waits, the scores, the latest events, and on a large screen, the chosen slot's car."""

from itertools import islice

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical, VerticalScroll

from loopd.results.live import RunNow
from loopd.views.terminal.event_lines import event_line
from loopd.views.terminal.overview import (
    SLOT_HEADINGS,
    alert_line,
    gpu_lines,
    pattern_lines,
    scores,
    slot_cells,
    waits_table,
)
from loopd_tui.attempt.camera import Camera
from loopd_tui.attempt.route_map import RouteMap
from loopd_tui.bars import AlertBanner
from loopd_tui.panes.pane import Pane, Subject
from loopd_tui.rows import Rows
from loopd_tui.widgets import Panel

MOST_ALERTS = 3


class OverviewPane(Pane):
    def compose(self) -> ComposeResult:
        self._slots: Rows[int] = Rows("Slots", SLOT_HEADINGS, id="slots", classes="main")
        with VerticalScroll(can_focus=False):
            yield self._slots
            yield Panel("GPUs", id="gpus")
            with Container(id="figures"):
                yield Panel("Open waits", id="waits")
                yield Panel("Scores", id="scores")
            yield Panel("Alerts", id="alerts")
            yield Panel("Repeated stalls", id="patterns")
            with Horizontal(id="below"):
                yield Panel("Recent events", id="news")
                with Vertical(id="glance"):
                    yield Camera(classes="panel")
                    yield RouteMap(classes="panel")

    def show(self, run: RunNow) -> None:
        self._slots.show({slot.slot: list(map(self.feed.shortened, slot_cells(slot))) for slot in run.slots})
        self._slots.border_subtitle = "enter follows the slot"
        self._slots.display = running = run.status == "running"
        if running and self.screen.focused is None:
            self.take_focus()
        self.query_one("#gpus", Panel).show(gpu_lines(run.hosts))
        idle = "Nobody is waiting." if running else ""
        self.query_one("#waits", Panel).show(waits_table(run.waits) if run.waits else None, idle)
        agents = {self.feed.shortened(Text(name)).plain: standing for name, standing in run.agents.items()}
        self.query_one("#scores", Panel).show(scores(run.model_copy(update={"agents": agents})))
        self.query_one("#figures").set_class(run.racing, "race")
        self.query_one("#alerts", Panel).show(self._alerts(run))
        self.query_one("#patterns", Panel).show(pattern_lines(run))
        self.query_one("#news", Panel).show(self._latest_events(), "Nothing yet.")
        self._glance()

    def subject(self) -> Subject:
        slot = self.feed.state.slots.get(-1 if self._slots.chosen is None else self._slots.chosen)
        return Subject(self._slots.chosen, slot.attempt.id if slot and slot.attempt else None)

    def on_rows_chosen(self) -> None:
        self.post_message(self.Opened(Subject(slot=self._slots.chosen)))

    def on_rows_moved(self) -> None:
        self.post_message(self.Changed())

    def _glance(self) -> None:
        glance, attempt = self.query_one("#glance"), self.feed.latest_attempt(self._slots.chosen)
        glance.visible = attempt is not None
        if attempt and glance.display:
            self.query_one(Camera).show(self.feed, attempt)
            self.query_one(RouteMap).show(self.feed, attempt, self.feed.ticks_to_plot(attempt))

    def _alerts(self, run: RunNow) -> Text:
        """The active alerts, apart from the one on the banner."""
        others = [alert for alert in run.alerts if alert != self.screen.query_one(AlertBanner).alert]
        lines = [alert_line(alert) for alert in reversed(others[-MOST_ALERTS:])]
        if older := len(others) - len(lines):
            lines.append(Text(f"And {older} older. `loopd status` lists all.", "dim"))
        return Text("\n").join(lines)

    def _latest_events(self) -> Text:
        lines = filter(None, (event_line(event, self.feed.state) for event in reversed(self.feed.events())))
        return Text("\n", no_wrap=True, overflow="ellipsis").join(
            map(self.feed.shortened, islice(lines, self.size.height))
        )
