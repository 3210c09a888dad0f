"""What the tabs have in common."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding
from textual.message import Message
from textual.widgets import Input, TabPane

from loopd.journal.values import Task
from loopd.results.live import RunNow
from loopd_tui.feed import Feed
from loopd_tui.widgets import Filter

PAINT_SHARE = 0.1
"""The largest share of the time that computing a pane may take, so a huge run is repainted less often."""


@dataclass(frozen=True, slots=True)
class Subject:
    """What the cursor is on, and so what an action applies to."""

    slot: int | None = None
    attempt: int | None = None
    task: Task | None = None
    """Set only if the cursor is on a task's row that has no attempt."""


class Pane(TabPane):
    """Only the visible pane is updated."""

    @dataclass
    class Opened(Message):
        """The user wants to see this attempt, or with no attempt, to follow this slot."""

        subject: Subject

    class Changed(Message):
        """The user has changed what the pane should show."""

    def __init__(self, title: str, id: str, feed: Feed) -> None:
        super().__init__(title, id=id)
        self.feed = feed

    def show(self, run: RunNow) -> None:
        raise NotImplementedError

    def subject(self) -> Subject:
        return Subject()

    def take_focus(self) -> None:
        self.query_one(".main").focus()


class FilteredPane(Pane):
    BINDINGS: ClassVar = [
        Binding("slash", "filter", "Filter", tooltip="Show only what matches the words that you type")
    ]

    @property
    def filter(self) -> Filter:
        return self.query_one(Filter)

    def action_filter(self) -> None:
        self.filter.focus()

    def on_input_changed(self, _: Input.Changed) -> None:
        self.post_message(self.Changed())
