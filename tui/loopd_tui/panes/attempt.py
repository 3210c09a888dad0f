"""One attempt in detail. The pane follows a slot from attempt to attempt, until the user picks one."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, VerticalScroll
from textual.widgets import Static

from loopd.contract.speech import Words
from loopd.journal.reader import run_folder
from loopd.journal.state import Attempt
from loopd.journal.trace import read_trace
from loopd.results.live import RunNow
from loopd.results.speech import current_path, in_picture
from loopd.views.terminal.words import plain
from loopd_tui.attempt.camera import Camera
from loopd_tui.attempt.facts import facts, tick_time, troubles, words
from loopd_tui.attempt.output import Output
from loopd_tui.attempt.plots import PEDALS, STEER, ControlPlot
from loopd_tui.attempt.route_map import RouteMap
from loopd_tui.panes.pane import Pane, Subject
from loopd_tui.widgets import Panel

MOST_LINES = 20
_ATTEMPTS = Binding.Group("Attempt")


class AttemptPane(Pane):
    BINDINGS: ClassVar = [
        Binding("p", "turn(-1)", "Previous attempt", group=_ATTEMPTS, tooltip="Show the attempt before this one"),
        Binding("n", "turn(1)", "Next attempt", group=_ATTEMPTS, tooltip="Show the attempt after this one"),
        Binding("f", "follow", "Follow", show=False, tooltip="Follow this slot from attempt to attempt"),
        Binding("r", "replay", "Replay this", show=False, tooltip="Replay from this attempt's start"),
        Binding("z", "zoom", "Zoom", show=False, tooltip="Switch the map between the car and the whole route"),
        Binding("o", "output", "Output", show=False, tooltip="Switch to the next process's output"),
    ]

    wanted = Subject()
    _last_words: Sequence[Words] = ()

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="main"):
            yield Panel("Attempt", id="facts")
            yield Panel("Evidence", id="troubles")
            with Container(id="instruments"):
                yield RouteMap(classes="panel")
                yield Camera(classes="panel")
                with VerticalScroll(id="words", classes="panel"):
                    yield Static()
                yield ControlPlot(STEER)
                yield ControlPlot(PEDALS)
                yield Panel("Tick time", id="tick-time")
                yield Output(classes="panel")
            yield Panel("The agent's step", id="profile")

    def show(self, run: RunNow) -> None:
        attempt, heading = self._attempt(), self.query_one("#facts", Panel)
        attempt = attempt and self.feed.current(attempt)
        self.query_one("#instruments").display = attempt is not None
        evidence = troubles(attempt, self.feed.places(attempt).infractions, self.feed.time) if attempt else None
        self.query_one("#troubles", Panel).show(evidence)
        lines = self.feed.step_lines(attempt) if attempt else []
        self.query_one("#profile", Panel).show(Text("\n").join(map(plain, lines)) if lines else None)
        if attempt is None:
            heading.border_title, heading.border_subtitle = "Attempt", ""
            heading.show(None, "No attempt has started yet.")
            return
        ticks, folder = self.feed.ticks_to_plot(attempt), self.feed.followed.folder(attempt)
        heading.border_title = self.feed.shortened(plain(f"Attempt {attempt.id}: {attempt.task}"))
        slot = attempt.started.slot
        following = f"f follows slot {slot}" if self.wanted.attempt else f"following slot {slot}"
        heading.border_subtitle = f"{following} · z zooms the map{' · r replays it' if self.feed.replay else ''}"
        heading.show(facts(attempt, run, ticks))
        self._show_words(said := self.feed.words(attempt, ticks))
        planned, camera = current_path(said, ticks)
        self.query_one(RouteMap).show(self.feed, attempt, ticks, planned)
        self.query_one(Camera).show(self.feed, attempt, in_picture(planned, camera, ticks[-1]) if camera else [])
        delay = (read_trace(folder)[0].echo.delay if ticks else None) or 1
        for plot in self.query(ControlPlot):
            plot.show(ticks, attempt.driver.foreign_ticks, delay)
        self.query_one("#tick-time", Panel).show(tick_time(ticks), "No tick yet.")
        self.query_one(Output).show(run_folder(self.feed.followed.log), attempt.outputs)

    def _show_words(self, said: Sequence[Words]) -> None:
        self.query_one("#instruments").set_class(bool(said), "-with-words")
        if said[-1:] != self._last_words:
            self._last_words, panel = said[-1:], self.query_one("#words", VerticalScroll)
            panel.border_title = "The agent's text, by tick"
            panel.query_one(Static).update(words(said, MOST_LINES))
            panel.scroll_end(animate=False)

    def subject(self) -> Subject:
        attempt = self._attempt()
        return Subject(attempt.started.slot, attempt.id) if attempt else Subject()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "replay" or self.feed.replay is not None

    def action_turn(self, step: int) -> None:
        if (attempt := self._attempt()) and attempt.id + step in self.feed.state.attempts:
            self.post_message(self.Opened(Subject(attempt=attempt.id + step)))

    def action_follow(self) -> None:
        self.post_message(self.Opened(Subject(slot=self.subject().slot)))

    def action_replay(self) -> None:
        if (attempt := self._attempt()) and (replay := self.feed.replay):
            self.wanted = self.subject()
            replay.seek(attempt.started.utc)
            replay.playing = not replay.at_end

    def action_zoom(self) -> None:
        self.query_one(RouteMap).toggle_zoom()
        self.post_message(self.Changed())

    def action_output(self) -> None:
        self.query_one(Output).next_role()
        self.post_message(self.Changed())

    def _attempt(self) -> Attempt | None:
        attempts = self.feed.state.attempts
        if self.wanted.attempt in attempts:
            return attempts[self.wanted.attempt]
        if self.wanted.slot is None and (running := self.feed.state.running()):
            self.wanted = Subject(slot=running[0].started.slot)
        return self.feed.latest_attempt(self.wanted.slot)
