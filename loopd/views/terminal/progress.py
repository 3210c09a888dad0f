"""What `loopd start` shows while it runs."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from loopd.journal.events import AttemptEnded, Event
from loopd.journal.facts import Depth
from loopd.results.live import edited_since_pinned
from loopd.results.live.alerts import alerts
from loopd.results.live.followed import FollowedRun
from loopd.views.terminal.event_lines import event_line
from loopd.views.terminal.overview import alert_line, edited_line, overview, pattern_lines, tally

POLL_SECONDS = 0.25


def follow(log: Path, stopped_within: Callable[[float], bool], terminal: bool, since: float = 0) -> None:
    """Print the latest daemon's events until it has stopped. On a terminal, a live overview is drawn below them."""
    console = Console(force_terminal=terminal, soft_wrap=not terminal)
    run, announced = FollowedRun(log, Depth.BRIEF), set[str]()
    with Live(console=console, auto_refresh=False, transient=True) if terminal else nullcontext() as display:
        while True:
            last = stopped_within(0)
            events = run.poll(since)
            for line in _lines(run, events, announced):
                console.print(line)
            if last:
                break
            if display:
                display.update(Group(Text(), overview(run.now())), refresh=True)
            elif any(isinstance(event, AttemptEnded) for event in events):
                console.print(tally(run.now()))
            stopped_within(POLL_SECONDS)
    if recurring := pattern_lines(run.now()):
        console.print(recurring)


def _lines(run: FollowedRun, events: list[Event], announced: set[str]) -> Iterator[Text]:
    daemon = run.state.daemon
    if daemon is None or not events:
        return
    first = events.index(daemon) if daemon in events else 0
    yield from filter(None, (event_line(event, run.state) for event in events[first:]))
    if (edited := edited_since_pinned(run.state)) and str(edited) not in announced:
        announced.add(str(edited))
        yield edited_line(run.state.header.name, edited)
    for alert in alerts(run.state, run.live):
        if alert.utc >= daemon.utc and alert.key not in announced:
            announced.add(alert.key)
            yield alert_line(alert)
