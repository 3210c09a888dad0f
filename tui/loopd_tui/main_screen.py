"""The main screen: the tabs and the bars, which are updated from the feed, and the keys that work on every tab."""

import asyncio
import time
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer, Input, Static, TabbedContent

from loopd.control import channel
from loopd.errors import InputError
from loopd.journal.values import Task
from loopd.results.live.alerts import alerts
from loopd.text import printable
from loopd.views.terminal.words import plain
from loopd_tui.bars import AlertBanner, ReplayBar, StatusBar
from loopd_tui.dialogs import Confirm, confirm_drain, confirm_skip, confirm_stop, confirm_void
from loopd_tui.feed import Feed
from loopd_tui.panes.attempt import AttemptPane
from loopd_tui.panes.overview import OverviewPane
from loopd_tui.panes.pane import PAINT_SHARE, Pane, Subject
from loopd_tui.panes.ports import PortsPane
from loopd_tui.panes.tasks import TasksPane
from loopd_tui.panes.timeline import TimelinePane

POLL_SECONDS = 0.2
PAINT_SECONDS = 0.4

PANES = {
    "overview": OverviewPane,
    "attempt": AttemptPane,
    "tasks": TasksPane,
    "timeline": TimelinePane,
    "ports": PortsPane,
}

_SPEED, _SEEK = Binding.Group("Speed"), Binding.Group("Seek")


class MainScreen(Screen[None]):
    AUTO_FOCUS = ".main"
    BINDINGS: ClassVar = [
        *(
            Binding(str(key), f"tab('{name}')", name.capitalize(), show=False, tooltip=f"Show tab {key}")
            for key, name in enumerate(PANES, start=1)
        ),
        Binding("a", "acknowledge(False)", "Acknowledge", show=False, tooltip="Take this alert off the banner"),
        Binding("A", "acknowledge(True)", "Acknowledge all", show=False, tooltip="Take every alert off the banner"),
        Binding("g", "go_to_alert", "Go to the alert", show=False, tooltip="Show the attempt that the alert is about"),
        Binding("space", "play", "Play", tooltip="Play or pause the replay"),
        Binding("minus", "speed(-1)", "Slower", group=_SPEED, tooltip="Slow the replay down"),
        Binding("plus,equals_sign", "speed(1)", "Faster", group=_SPEED, tooltip="Speed the replay up"),
        Binding("left_square_bracket", "step(-1)", "Step back", group=_SEEK, tooltip="Go back a step"),
        Binding("right_square_bracket", "step(1)", "Step on", group=_SEEK, tooltip="Go forward a step"),
        Binding("left_curly_bracket", "leap(-1)", "Leap back", show=False, tooltip="Go back a tenth of the run"),
        Binding("right_curly_bracket", "leap(1)", "Leap on", show=False, tooltip="Go forward a tenth of the run"),
        Binding("v", "void", "Void", tooltip="Void the attempt under the cursor, and rerun its task"),
        Binding("x", "skip", "Skip", show=False, tooltip="Skip the task under the cursor, or unskip it"),
        Binding("d", "drain", "Drain", tooltip="Let the slot under the cursor finish its route and start no new one"),
        Binding("s", "stop", "Stop", tooltip="Stop the run, now or after the routes being driven"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self._banner = AlertBanner()
        self._paint_due = 0.0
        self._painted: object = None
        self._shown_time = feed.time
        self._actions: set[str] = set()

    def compose(self) -> ComposeResult:
        yield StatusBar()
        yield self._banner
        with TabbedContent():
            for key, (name, pane) in enumerate(PANES.items(), start=1):
                yield pane(f"{key} {name.capitalize()}", name, self.feed)
        yield Static(id="notice", markup=False)
        yield ReplayBar(self.feed)
        yield Footer()

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self.keep_up)

    @property
    def pane(self) -> Pane:
        return self.query_one(f"#{self.query_one(TabbedContent).active or 'overview'}", Pane)

    def keep_up(self, at_once: bool = False) -> None:
        """Check for alerts on every call. Repaint everything else only when a repaint is due."""
        try:
            self.feed.poll()
            self._show_alerts()
            self.query_one(ReplayBar).show()
            self.set_class(self.feed.replay is not None, "-replay")
            moment = (self.feed.time, self.feed.position, [panel.size for panel in self.pane.query(".panel")])
            if at_once or (moment != self._painted and time.monotonic() >= self._paint_due):
                self._paint()
                self._painted = moment
            problem = self.feed.followed.reader.warning()
        except InputError as error:
            problem = str(error)
        notice = self.query_one("#notice", Static)
        notice.display = problem is not None
        if problem:
            notice.update(plain(problem))
        if (actions := self._possible_actions()) != self._actions:
            self._actions = actions
            self.refresh_bindings()

    def _show_alerts(self) -> None:
        standing = alerts(self.feed.state, self.feed.live)
        if self.feed.replay and self.feed.time < self._shown_time and not self.feed.replay.at_end:
            self._banner.rewind(standing)
        self._shown_time = self.feed.time
        self._banner.show(standing)

    def _paint(self) -> None:
        began, run = time.monotonic(), self.feed.now()
        self.query_one(StatusBar).show(run)
        self.pane.show(run)
        self._paint_due = began + max(PAINT_SECONDS - POLL_SECONDS / 2, (time.monotonic() - began) / PAINT_SHARE)

    def repaint(self) -> None:
        self.call_after_refresh(self.keep_up, at_once=True)

    on_resize = on_pane_changed = repaint

    def on_tabbed_content_tab_activated(self) -> None:
        self.keep_up(at_once=True)
        self.pane.take_focus()
        self.repaint()  # Paint again once the tab's widgets have their sizes.

    def on_pane_opened(self, opened: Pane.Opened) -> None:
        self.query_one(AttemptPane).wanted = opened.subject
        self.action_tab("attempt")
        self.repaint()

    def _possible_actions(self) -> set[str]:
        """Actions apply to the run's present state, whatever time a replay shows."""
        if isinstance(self.focused, Input):
            return set()
        subject, state, alert = self.pane.subject(), self.feed.followed.state, self._banner.alert
        attempt, live = state.attempts.get(subject.attempt or 0), self.feed.replay is None
        possible = {
            "tab": True,
            "acknowledge": alert,
            "go_to_alert": alert and alert.attempt,
            **dict.fromkeys(("play", "speed", "step", "leap"), not live),
            "void": attempt and state.counted(attempt.task) is attempt,
            "skip": (task := self._task_under_cursor()) and not state.counted(task),
            "drain": live and subject.slot in state.slots,
            "stop": live,
        }
        return {action for action, can in possible.items() if can}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return f"action_{action}" not in vars(MainScreen) or action in self._possible_actions()

    def action_tab(self, name: str) -> None:
        self.set_focus(None)  # Otherwise the focused pane would switch back to its own tab.
        self.query_one(TabbedContent).active = name
        self.pane.take_focus()

    def action_acknowledge(self, everything: bool) -> None:
        self._banner.acknowledge(everything)
        self.repaint()

    def action_go_to_alert(self) -> None:
        if alert := self._banner.alert:
            self.post_message(Pane.Opened(Subject(attempt=alert.attempt)))

    def action_play(self) -> None:
        if replay := self.feed.replay:
            replay.toggle()
            self.repaint()

    def action_speed(self, steps: int) -> None:
        if replay := self.feed.replay:
            replay.change_speed(steps)
            self.repaint()

    def action_step(self, steps: int) -> None:
        if replay := self.feed.replay:
            replay.seek(replay.time + steps * 2 * replay.speed)
            self.repaint()

    def action_leap(self, tenths: int) -> None:
        if replay := self.feed.replay:
            replay.seek(replay.time + tenths * (replay.end - replay.start) / 10)
            self.repaint()

    def action_void(self) -> None:
        attempt = self.feed.followed.state.attempts[self.pane.subject().attempt or 0]
        self._act(confirm_void(attempt, live=self.feed.replay is None))

    def action_skip(self) -> None:
        if task := self._task_under_cursor():
            self._act(confirm_skip(task, self.feed.followed.state))

    def _task_under_cursor(self) -> Task | None:
        subject = self.pane.subject()
        attempt = self.feed.followed.state.attempts.get(subject.attempt or 0)
        return attempt.task if attempt else subject.task

    def action_drain(self) -> None:
        self._act(confirm_drain(self.pane.subject().slot or 0))

    def action_stop(self) -> None:
        self._act(confirm_stop(self.feed.state.header.name))

    @work
    async def _act(self, question: Confirm) -> None:
        if request := await self.app.push_screen_wait(question):
            try:
                answer = await asyncio.to_thread(channel.send, self.feed.followed.log, request)
                self.notify(printable(answer), markup=False)
            except InputError as error:
                self.notify(printable(str(error)), title="Not done", severity="error", timeout=15, markup=False)
