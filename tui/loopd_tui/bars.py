"""The bars on every screen: the run's progress, the alert banner, and the replay's position."""

from rich.text import Text
from textual import events
from textual.widgets import Static

from loopd.results.live import RunNow
from loopd.results.live.alerts import Alert
from loopd.text import count
from loopd.views.terminal.overview import outcomes_line, progress_line
from loopd.views.terminal.words import bar, countdown, plain
from loopd_tui.feed import Feed


class StatusBar(Static):
    def show(self, run: RunNow) -> None:
        line = progress_line(run)
        extras = [Text(f"!! {count(len(run.alerts), 'alert')}", "bold red")] if run.alerts else []
        for extra in (*extras, outcomes_line(run)):
            if line.cell_len + extra.cell_len + 3 <= self.size.width:
                line = Text("   ").join([line, extra])
        self.update(line, layout=False)


class AlertBanner(Static):
    """Shows the newest alert that has not been acknowledged, even if its cause has passed."""

    def __init__(self) -> None:
        super().__init__(markup=False)
        self._unread: dict[str, Alert] = {}
        self._acknowledged: set[str] = set()
        self._standing: dict[str, Alert] = {}

    @property
    def alert(self) -> Alert | None:
        return next(reversed(self._unread.values()), None)

    def show(self, alerts: list[Alert]) -> None:
        standing = {alert.key: alert for alert in alerts}
        if standing == self._standing:
            return
        self._standing = standing
        unread = {key: alert for key, alert in standing.items() if key not in self._acknowledged}
        if new := [alert for key, alert in unread.items() if key not in self._unread]:
            self.app.bell()
            if not self.screen.is_active:  # A dialog may cover the banner.
                self.notify("Press esc to see it.", title=_title(new[-1]), severity="error", timeout=60)
        self._unread |= unread
        self._draw()

    def acknowledge(self, everything: bool) -> None:
        for key in list(self._unread)[0 if everything else -1 :]:
            self._acknowledged.add(self._unread.pop(key).key)
        self._draw()

    def rewind(self, alerts: list[Alert]) -> None:
        """Forget all alerts but these, because a replay has gone back to a time before the others."""
        keys = {alert.key for alert in alerts}
        self._unread = {key: alert for key, alert in self._unread.items() if key in keys}
        self._acknowledged &= keys
        self._draw()

    def _draw(self) -> None:
        alert = self.alert
        self.display = alert is not None
        if alert:
            others = len(self._unread) - 1
            keys = ["a acknowledge", others and f"A this and {others} more", alert.attempt and "g go to the attempt"]
            advice = alert.advice if alert.key in self._standing else "This alert is no longer active."
            self.border_title = _title(alert)
            self.border_subtitle = " · ".join(key for key in keys if key)
            self.update(Text.assemble(plain(alert.text[:1].upper() + alert.text[1:], "bold"), " ", plain(advice)))
        self.refresh_bindings()


def _title(alert: Alert) -> str:
    return f"!! ALERT: {alert.headline.upper()} !!"


class ReplayBar(Static):
    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed = feed
        self._drawn: object = None
        self._track = range(1)
        """The columns that the bar takes."""

    def show(self) -> None:
        replay = self._feed.replay
        self.display = replay is not None
        if replay is None or self._drawn == (wanted := (replay, replay.time, replay.playing, replay.speed, self.size)):
            return
        self._drawn = wanted
        length, elapsed = replay.end - replay.start, replay.time - replay.start
        mode = "▸ playing" if replay.playing else "■ the end" if replay.at_end else "‖ paused "
        before = Text.assemble(("Replay ", "bold"), f"{mode} {f'{replay.speed:g}×':>5} ")
        after = Text(f" {countdown(elapsed):>{len(countdown(length))}} of {countdown(length)}")
        self._track = range(len(before), max(self.size.width - len(after), len(before) + 1))
        self.update(
            Text.assemble(before, bar(elapsed / length if length else 1, len(self._track)), after), layout=False
        )

    def on_click(self, event: events.Click) -> None:
        replay, place = self._feed.replay, event.get_content_offset(self)
        if replay and place and place.x in self._track:
            share = self._track.index(place.x) / max(len(self._track) - 1, 1)
            replay.seek(replay.start + share * (replay.end - replay.start))
